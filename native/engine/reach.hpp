// What one site reached last time, and most likely will again.
#pragma once

#include "regions.hpp"
#include "shape.hpp"
#include "tally.hpp"

namespace warplens {

struct alignas(64) Reach {
  // The verdict: while the shape keeps this version, an origin in this range and with these low
  // bits is valid and costs the same. Such requests are only counted, and booked later.
  uint64_t version = 0;
  Address first_origin = 0, origin_span = 0;
  Word phase_bits = 0, phase = 0;
  uint64_t repeats = 0;
  Address bias = 0;  // from the origin to the host, less the warp's own part
  Space space = Space::Global;
  Layout layout = Layout::Scattered;
  uint64_t lane_stride = 0;  // in local memory, each lane has its own copy of every address

  uint64_t observed_version = 0;  // instead of `version`, as an observer must see each request
  Cost cost{};
  int worst_waste = -1;
  Region region;
  Traffic* traffic = nullptr;

  bool admits(const Shape& shape) const { return shape.version == version && holds(shape); }
  bool admits_observed(const Shape& shape) const {
    return shape.version == observed_version && holds(shape);
  }
  bool holds(const Shape& shape) const {
    return shape.origin - first_origin <= origin_span && (shape.origin & phase_bits) == phase;
  }

  // Books the repeats, and withdraws the verdict.
  void settle(Tally& tally, Word site, Direction direction) {
    if (repeats && space < Space(kCountedSpaces))
      tally.accesses[site][Word(space)].add(cost, repeats);
    if (repeats && traffic) traffic->add(cost, repeats, direction);
    repeats = version = observed_version = 0;
  }
};

}  // namespace warplens
