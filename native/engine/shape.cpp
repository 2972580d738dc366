#include "shape.hpp"

#include <algorithm>

namespace warplens {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

struct Units {
  uint16_t actual, ideal;
};

// The lanes whose key no lower lane has.
Mask distinct(const uint64_t* keys, Mask lanes) {
  Mask found = only(first(lanes));
  uint64_t last = keys[first(lanes)];
  bool rising = true;
  for (int lane : Each{lanes}) {
    found |= Mask(keys[lane] != last) << lane;
    rising &= keys[lane] >= last;
    last = keys[lane];
  }
  if (rising) return found;

  // An open-addressed set, eight times the size that it needs, so that probes are rare.
  uint8_t holders[256] = {};
  found = 0;
  for (int lane : Each{lanes}) {
    uint8_t slot = keys[lane] * 0x9e3779b97f4a7c15 >> 56;
    while (holders[slot] && keys[holders[slot] - 1] != keys[lane]) ++slot;
    found |= Mask(!holders[slot]) << lane;
    holders[slot] = lane + 1;
  }
  return found;
}

// The same for keys that are under 2^31 apart. Comparing all pairs leaves no branch to mispredict.
Mask distinct_nearby(const uint64_t* keys, Mask lanes) {
  alignas(32) int32_t words[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int32_t word = keys[lane] & INT32_MAX;
    words[lane] = lanes & kLaneBits[lane] ? word : -1;
  }
  const __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
#pragma GCC unroll 4
  for (int start = 0; start < kLanes; start += kRow) {
    const __m256i row = _mm256_load_si256(reinterpret_cast<const __m256i*>(words + start));
    __m256i repeats = _mm256_setzero_si256();
#pragma GCC unroll 32
    for (int lane = 0; lane < start + kRow - 1; ++lane) {
      const __m256i is_above = _mm256_cmpgt_epi32(places, _mm256_set1_epi32(lane - start));
      repeats |= _mm256_cmpeq_epi32(row, _mm256_set1_epi32(words[lane])) & is_above;
    }
    lanes &= ~(Mask(_mm256_movemask_ps(_mm256_castsi256_ps(repeats))) << start);
  }
  return lanes;
}

Mask distinct_units(const Shape& shape, Address address, Mask lanes, Word unit, uint64_t* keys) {
  for (int lane = 0; lane < kLanes; ++lane) {
    keys[lane] = (address + shape.offsets[lane]) >> __builtin_ctz(unit);
  }
  return shape.high - shape.low <= INT32_MAX ? distinct_nearby(keys, lanes) : distinct(keys, lanes);
}

Units sectors(const Shape& shape, Address address, Word size) {
  uint64_t keys[kLanes];
  const int touched = count(distinct_units(shape, address, shape.lanes, kSectorBytes, keys));
  const int bytes = size * count(distinct_units(shape, address, shape.lanes, size, keys));
  return {uint16_t(touched), uint16_t((bytes + kSectorBytes - 1) / kSectorBytes)};
}

// A wide access takes several banks at once, so fewer lanes are served together.
Units wavefronts(const Shape& shape, Address address, Word size, bool lanes_share_words) {
  const Word unit = std::max<Word>(size, kBankBytes);
  const int group = kBanks * kBankBytes >> __builtin_ctz(unit);
  const bool one_turn_of_banks =
      ((address + shape.low) & (unit - 1)) + (shape.high - shape.low) <= kBanks * kBankBytes;
  Units total{};
  for (int start = 0; start < kLanes; start += group) {
    const Mask lanes = shape.lanes & (kAllLanes >> (kLanes - group) << start);
    if (!lanes) continue;
    uint8_t deepest = 1;
    if (!one_turn_of_banks || !lanes_share_words) {
      uint64_t words[kLanes];
      uint8_t depths[kBanks] = {};
      const Mask different = distinct_units(shape, address, lanes, unit, words);
      for (int lane : Each{lanes_share_words ? different : lanes}) {
        deepest = std::max(deepest, ++depths[words[lane] & (group - 1)]);
      }
    }
    total.actual += deepest;
    total.ideal += 1;
  }
  return total;
}

}  // namespace

void Shape::summarize(Mask active, Word size, int64_t lowest, int64_t highest, Word bits) {
  // Wild pointers must not wrap around and so look close together.
  constexpr int64_t kFar = int64_t{1} << 60;
  low = std::max(lowest, -kFar);
  high = std::min(highest, kFar) + size;
  odd_bits = bits;
  lanes = active;
  priced_ = 0;
  ++version;

  layout = Layout::Scattered;
  if (active != kAllLanes || high - low > INT32_MAX) return;
  Word off_row = 0, off_broadcast = 0;
  for (int row = 0; row < kRows; ++row) {
    const int32_t* const start = narrow_offsets + row * kRow;
    rows[row] = *start;
    for (Word step = 0; step < kRow; ++step) {
      off_row |= (start[step] - *start) ^ (step * size);
      off_broadcast |= start[step] - *start;
    }
  }
  if (!off_row) layout = Layout::Rows;
  if (!off_broadcast) layout = Layout::Broadcasts;
}

Cost Shape::price(Address address, Space space, const Site& site) const {
  auto units = [&](Word size) {
    if (space == Space::Global) return sectors(*this, address, size);
    if (space == Space::Shared) {
      return wavefronts(*this, address, size, site.direction != Direction::Update);
    }
    return Units{};
  };
  const Units own = units(site.size);
  const Units merged = site.merged_size == site.size ? own : units(site.merged_size);
  return {1,           uint16_t(count(lanes) * site.size), own.actual, own.ideal, merged.actual,
          merged.ideal};
}

}  // namespace warplens
