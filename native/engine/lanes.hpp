// Sets of a warp's lanes.
#pragma once

#include <array>
#include <cstdint>

namespace warplens {

using Word = uint32_t;
using Address = uint64_t;
using Mask = uint32_t;

constexpr int kLanes = 32;
constexpr Mask kAllLanes = ~Mask{0};

inline int count(Mask lanes) { return __builtin_popcount(lanes); }
inline int first(Mask lanes) { return __builtin_ctz(lanes); }
inline Mask only(int lane) { return Mask{1} << lane; }

// `only` as a table, for loops that are to become vector code.
constexpr auto kLaneBits = [] {
  std::array<Mask, kLanes> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

// For `for (int lane : Each{mask})`.
struct Each {
  Mask rest;

  Each begin() const { return *this; }
  Each end() const { return {0}; }
  int operator*() const { return first(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator!=(Each other) const { return rest != other.rest; }
};

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

}  // namespace warplens
