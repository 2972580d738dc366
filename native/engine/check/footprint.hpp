// A warp's access as a few pieces, each within one line of 128 bytes.
#pragma once

#include <vector>

#include "../shape.hpp"

namespace warplens::check {

constexpr Address kLineBytes = 128;

// A bit for each byte of a line.
typedef __uint128_t ByteMask __attribute__((aligned(8)));

inline int first_byte(ByteMask bytes) {
  const uint64_t low = bytes;
  return low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(uint64_t(bytes >> 64));
}

inline ByteMask byte_range(Address begin, Address end) {
  return begin < end ? ~ByteMask{0} >> (kLineBytes - (end - begin)) << begin : 0;
}

// Calls `visit` with each line of a range, and the range's bytes in it.
template <class Visit>
void for_each_line(Address begin, Address end, Visit visit) {
  for (Address line = begin & -kLineBytes; line < end; line += kLineBytes) {
    visit(line, byte_range(std::max(begin, line) - line, std::min(end - line, kLineBytes)));
  }
}

// Lanes whose offsets in a line are evenly spaced.
struct Piece {
  ByteMask bytes;
  Mask lanes;
  int16_t base;  // where lane 0 would be
  int8_t stride;

  Word offset(int lane) const { return base + lane * stride; }
  // `pattern` has the bytes that each lane takes from its address.
  ByteMask of_lane(int lane, Word pattern) const {
    return stride ? ByteMask{pattern} << offset(lane) & bytes : bytes;
  }
  ByteMask of_lanes(Mask some, Word pattern) const;
  Mask lanes_on(ByteMask some, Word pattern) const;
} __attribute__((packed));

struct Footprint {
  struct Part {
    Address line;  // relative to that of the first lane
    Piece piece;
  };
  std::vector<Part> parts;
  bool may_overlap = false;  // several lanes may have one address

  // `phase` is the first lane's offset in its line.
  void divide(const Shape& shape, Word phase, Word pattern);
};

// Those of one site, whose next access nearly always has the same shape.
class Footprints {
 public:
  const Footprint& of(const Shape& shape, Address origin, Word pattern) {
    if (UNLIKELY(&shape != shape_ || shape.version != version_)) {
      shape_ = &shape, version_ = shape.version;
      places_ = {}, count_ = 0;
    }
    uint8_t& place = places_[origin % kLineBytes];
    if (UNLIKELY(!place)) {
      place = ++count_;
      if (known_.size() < count_) known_.emplace_back();
      known_[place - 1].divide(shape, origin % kLineBytes, pattern);
    }
    return known_[place - 1];
  }
  void forget() { shape_ = nullptr; }

 private:
  const Shape* shape_ = nullptr;
  uint64_t version_ = 0;
  std::vector<Footprint> known_;
  Word count_ = 0;
  std::array<uint8_t, kLineBytes> places_;  // by phase, counted from 1
};

}  // namespace warplens::check
