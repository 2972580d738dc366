// How a warp's addresses lie relative to each other, and what that costs.
//
// Nearly every access has the same shape each time that it runs, so one vector comparison stands
// in for the bounds checks of 32 lanes and for counting sectors or bank conflicts.
#pragma once

#include <immintrin.h>

#include <type_traits>

#include "program.hpp"

namespace warplens {

// Of one request. It fits in a register.
struct alignas(8) Cost {
  uint32_t bytes;
  uint8_t units, ideal_units;  // sectors or wavefronts
  uint8_t merged_units, merged_ideal_units;
};

// Data moves in rows of 8 lanes if each such row is side by side in memory, or all alike.
enum class Layout : Word { Rows, Broadcasts, Scattered };
constexpr int kRow = 8;
constexpr int kRows = kLanes / kRow;

// The low bits of an address that can change what an access to a space costs.
inline Address phase_bits(Space space) {
  return space == Space::Global ? 31 : space == Space::Shared ? 3 : 0;
}

class alignas(64) Shape {
 public:
  Address origin = 0;    // the first active lane's address
  uint64_t version = 0;  // counts the changes to all that follows
  Mask lanes = 0;
  Layout layout;
  int64_t rows[kRows];  // where each starts, unless the lanes are scattered

  alignas(64) int64_t offsets[kLanes];  // from `origin`; 0 for inactive lanes
  int32_t narrow_offsets[kLanes];
  // Compiled code compares the indices that addresses are made of, while `version` is this one.
  int32_t spread[kLanes];
  uint64_t spread_version = ~uint64_t{0};
  int64_t low, high;  // the bytes touched, from `origin`
  Word odd_bits;      // the low bits of all offsets together

  // Whether these addresses are the last ones, all moved by the same distance.
  template <class Stored, class Used>
  bool matches(const Stored* addresses, Used anchor, Mask active) const {
    if (active != lanes) return false;
    typedef Stored Vector __attribute__((vector_size(32), aligned(1)));
    const auto* const given = reinterpret_cast<const Vector*>(addresses);
    const auto* const known = reinterpret_cast<const Vector*>(as<Stored>(offsets, narrow_offsets));
    const auto* const kept = reinterpret_cast<const Vector*>(as<Stored>(keep_, narrow_keep_));
    Vector difference = {};
    for (size_t i = 0; i < kLanes * sizeof(Stored) / sizeof(Vector); ++i) {
      difference |= ((given[i] - anchor) ^ known[i]) & kept[i];
    }
    difference &= Used(~Used{0});
    return _mm256_testz_si256(__m256i(difference), __m256i(difference));
  }

  template <class Stored, class Used>
  void learn(const Stored* __restrict addresses, Used anchor, Mask active, Word size) {
    using Offset = std::make_signed_t<Used>;
    Offset lowest = 0, highest = 0, bits = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int32_t keep = active & kLaneBits[lane] ? -1 : 0;
      const Offset offset = (Used(addresses[lane]) - anchor) & keep;
      keep_[lane] = narrow_keep_[lane] = keep;
      offsets[lane] = offset;
      narrow_offsets[lane] = offset;
      lowest = offset < lowest ? offset : lowest;
      highest = offset > highest ? offset : highest;
      bits |= offset;
    }
    summarize(active, size, lowest, highest, bits);
  }

  // For the access whose first active lane is at `address`.
  Cost cost(Address address, Space space, const Site& site) {
    const unsigned phase = (address & phase_bits(space)) + (space == Space::Global ? 0 : 32);
    if (space != Space::Global && space != Space::Shared) return price(address, space, site);
    if (priced_ >> phase & 1) return costs_[phase];
    priced_ |= uint64_t{1} << phase;
    return costs_[phase] = price(address, space, site);
  }

 private:
  template <class Stored>
  static const void* as(const int64_t* wide, const int32_t* narrow) {
    return sizeof(Stored) == 8 ? static_cast<const void*>(wide) : narrow;
  }
  void summarize(Mask active, Word size, int64_t lowest, int64_t highest, Word bits);
  Cost price(Address address, Space space, const Site& site) const;

  uint64_t priced_;
  alignas(64) int64_t keep_[kLanes];  // all ones for active lanes
  int32_t narrow_keep_[kLanes];
  Cost costs_[36];
};

}  // namespace warplens
