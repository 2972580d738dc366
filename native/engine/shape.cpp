#include "shape.hpp"

#include <algorithm>
#include <cstring>

namespace warplens {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

struct Units {
  uint8_t actual, ideal;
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

// Each lane's unit of memory, in 31 bits; -1 for the other lanes.
struct Keys {
  alignas(32) int32_t of[kLanes];

  // Units are told apart only if the shape spans less than 2^31 bytes.
  Keys(const Shape& shape, Address address, Mask lanes, Word unit) {
    const int shift = __builtin_ctz(unit);
    for (int lane = 0; lane < kLanes; ++lane) {
      const int32_t key = (Word(address) + shape.narrow_offsets[lane]) >> shift & INT32_MAX;
      of[lane] = lanes & kLaneBits[lane] ? key : -1;
    }
  }

  __m256i row(int start) const { return *reinterpret_cast<const __m256i*>(of + start); }

  // Comparing all pairs leaves no branch to mispredict.
  Mask distinct(Mask lanes) const {
    const __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
#pragma GCC unroll 4
    for (int start = 0; start < kLanes; start += kRow) {
      __m256i repeats = _mm256_setzero_si256();
#pragma GCC unroll 32
      for (int lane = 0; lane < start + kRow - 1; ++lane) {
        const __m256i is_above = _mm256_cmpgt_epi32(places, _mm256_set1_epi32(lane - start));
        repeats |= _mm256_cmpeq_epi32(row(start), _mm256_set1_epi32(of[lane])) & is_above;
      }
      lanes &= ~(Mask(_mm256_movemask_ps(_mm256_castsi256_ps(repeats))) << start);
    }
    return lanes;
  }

  // The most of these lanes that fall on any one of so many banks.
  int depth(Mask lanes, int banks) const {
    alignas(32) uint8_t bank[kLanes], depths[kBanks];
    for (int lane = 0; lane < kLanes; ++lane) {
      bank[lane] = lanes & kLaneBits[lane] ? of[lane] & (banks - 1) : kBanks;
    }
    typedef int8_t Counts __attribute__((vector_size(kBanks)));
    Counts counts = {}, numbers;
    for (int number = 0; number < kBanks; ++number) numbers[number] = number;
#pragma GCC unroll 32
    for (const int8_t its : bank) counts -= numbers == its;
    std::memcpy(depths, &counts, sizeof depths);
    uint8_t deepest = 0;
    for (const uint8_t each : depths) deepest = std::max(deepest, each);
    return deepest;
  }
};

int distinct_units(const Shape& shape, Address address, Word unit) {
  if (shape.high - shape.low <= INT32_MAX - kSectorBytes) {
    return count(Keys(shape, address, shape.lanes, unit).distinct(shape.lanes));
  }
  uint64_t keys[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    keys[lane] = (address + shape.offsets[lane]) >> __builtin_ctz(unit);
  }
  return count(distinct(keys, shape.lanes));
}

Units sectors(const Shape& shape, Address address, Word size) {
  const int lanes = count(shape.lanes), touched = distinct_units(shape, address, kSectorBytes);
  const int bytes = size * (touched == lanes ? lanes : distinct_units(shape, address, size));
  return {uint8_t(touched), uint8_t((bytes + kSectorBytes - 1) / kSectorBytes)};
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
    int deepest = 1;
    if (!one_turn_of_banks || !lanes_share_words) {
      const Keys words(shape, address, lanes, unit);
      deepest = words.depth(lanes_share_words ? words.distinct(lanes) : lanes, group);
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
  typedef Word Row __attribute__((vector_size(kRow * sizeof(Word)), aligned(4)));
  Row off_row = {}, off_broadcast = {};
  for (int row = 0; row < kRows; ++row) {
    const int32_t* const start = narrow_offsets + row * kRow;
    const Row steps = *reinterpret_cast<const Row*>(start) - Word(rows[row] = *start);
    off_row |= steps ^ Row{0, 1, 2, 3, 4, 5, 6, 7} * size;
    off_broadcast |= steps;
  }
  auto is_zero = [](Row bits) { return _mm256_testz_si256(__m256i(bits), __m256i(bits)); };
  if (is_zero(off_row)) layout = Layout::Rows;
  if (is_zero(off_broadcast)) layout = Layout::Broadcasts;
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
  return {count(lanes) * site.size, own.actual, own.ideal, merged.actual, merged.ideal};
}

}  // namespace warplens
