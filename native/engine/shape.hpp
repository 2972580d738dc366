// How a warp's addresses lie relative to each other, and what that costs.
//
// Nearly every access has the same shape each time that it runs, so one vector comparison stands
// in for the bounds checks of 32 lanes and for counting sectors or bank conflicts.
#pragma once

#include <type_traits>

#include "program.hpp"

namespace warplens {

// One request. The order is that of ACCESS_COUNTERS.
struct Cost {
  uint16_t requests, bytes;
  uint16_t units, ideal_units;  // sectors or wavefronts
  uint16_t merged_units, merged_ideal_units;
};

// A whole warp moves its data as four vectors if each 8 lanes are side by side, or all alike.
enum class Layout : uint8_t { Rows, Broadcasts, Scattered };
constexpr int kRow = 8;

class alignas(64) Shape {
 public:
  int64_t offsets[kLanes];  // from `origin`; 0 for inactive lanes
  Address origin = 0;       // the first active lane's address
  Mask lanes = 0;
  int64_t low, high;  // the bytes touched, from `origin`
  Word odd_bits;      // the low bits of all offsets together
  Layout layout;

  // Whether these addresses are the last ones, all moved by the same distance.
  template <class Stored, class Used>
  bool matches(const Stored* addresses, Used anchor, Mask active) const {
    if (active != lanes) return false;
    Used difference = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const Used offset = Used(addresses[lane]) - anchor;
      if constexpr (sizeof(Used) == 4) {
        difference |= (offset ^ narrow_offsets_[lane]) & keep_[lane];
      } else {
        difference |= (offset ^ offsets[lane]) & int64_t(keep_[lane]);
      }
    }
    return difference == 0;
  }

  template <class Stored, class Used>
  void learn(const Stored* addresses, Used anchor, Mask active, Word size) {
    for (int lane = 0; lane < kLanes; ++lane) {
      keep_[lane] = -int32_t(active >> lane & 1);
      offsets[lane] = std::make_signed_t<Used>(Used(addresses[lane]) - anchor) & keep_[lane];
      narrow_offsets_[lane] = offsets[lane];
    }
    classify(active, size);
  }

  // For the access whose first active lane is at `address`.
  const Cost& cost(Address address, Space space, const Site& site) {
    // Only the place within a sector, or within a bank's word, can change the cost.
    const unsigned phase = space == Space::Global   ? address % 32
                           : space == Space::Shared ? 32 + address % 4
                                                    : 36;
    if (UNLIKELY(!(priced_ >> phase & 1))) {
      costs_[phase] = price(address, space, site);
      priced_ |= uint64_t{1} << phase;
    }
    return costs_[phase];
  }

 private:
  void classify(Mask active, Word size);
  Cost price(Address address, Space space, const Site& site) const;

  uint64_t priced_;
  alignas(32) int32_t narrow_offsets_[kLanes];
  int32_t keep_[kLanes];  // all ones for active lanes
  Cost costs_[37];
};

}  // namespace warplens
