#include "footprint.hpp"

namespace warplens::check {

ByteMask Piece::of_lanes(Mask some, Word pattern) const {
  if (!(lanes & ~some)) return bytes;
  ByteMask theirs = 0;
  for (int lane : Each{lanes & some}) theirs |= of_lane(lane, pattern);
  return theirs;
}

Mask Piece::lanes_on(ByteMask some, Word pattern) const {
  Mask found = 0;
  for (int lane : Each{lanes}) found |= Mask(bool(of_lane(lane, pattern) & some)) << lane;
  return found;
}

void Footprint::divide(const Shape& shape, Word phase, Word pattern) {
  parts.clear();
  may_overlap = false;
  int64_t highest = INT64_MIN;
  for (int lane : Each{shape.lanes}) {
    const int64_t address = phase + shape.offsets[lane];
    may_overlap |= address <= highest;
    highest = std::max(highest, address);
    const Address line = address & -kLineBytes;
    const int offset = address - line;
    const ByteMask bytes = ByteMask{pattern} << offset;
    if (!parts.empty() && parts.back().line == line) {
      Piece& piece = parts.back().piece;
      const int leader = first(piece.lanes), distance = offset - piece.base;
      if (piece.lanes == only(leader) && distance % (lane - leader) == 0) {
        piece.stride = distance / (lane - leader);
        piece.base -= leader * piece.stride;
      }
      if (int(piece.offset(lane)) == offset) {
        piece.lanes |= only(lane);
        piece.bytes |= bytes;
        continue;
      }
    }
    parts.push_back({line, {bytes, only(lane), int16_t(offset), 0}});
  }
}

}  // namespace warplens::check
