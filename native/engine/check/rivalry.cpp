#include "rivalry.hpp"

#include "../worker.hpp"

namespace warplens::check {

void Rivalry::examine(const History& history) {
  ByteMask repeated = 0;  // bytes that another thread has given the same value
  // Writes come first, as a store that only repeats one is as harmless to readers as that was.
  for (const bool of_writes : {true, false}) {
    if (!of_writes && !writes(access_.kind)) break;
    for (const Record& earlier : history) {
      if (writes(earlier.kind) != of_writes || !(earlier.piece.bytes & access_.piece.bytes))
        continue;
      if (!(kRivals[access_.kind] >> earlier.kind & 1) || is_plainly_ordered(earlier)) continue;
      for (const Order::Group& group : order_.warps[access_.warp].groups) {
        Clash found = clash(earlier, group);
        if (!of_writes) found.bytes &= ~repeated;
        if (!found.bytes) continue;
        const bool are_stores =
            values_ && (earlier.kind == kWrite || earlier.kind == kVolatileWrite);
        const ByteMask harmful = found.bytes & (are_stores ? changed() : found.bytes);
        if (harmful) {
          found.bytes = harmful;
          report(earlier, group, found, explain(earlier, group, found.other_lanes));
        } else {
          repeated |= found.bytes;
          report(earlier, group, found, Hazard::SameValue);
        }
      }
    }
  }
}

bool Rivalry::is_plainly_ordered(const Record& earlier) const {
  if (earlier.block != access_.block) return false;
  if (earlier.time < order_.settled || !conflict_within_block(earlier.kind, access_.kind)) {
    return true;
  }
  if (earlier.strand() != access_.warp || earlier.time >= kInFlight) return false;
  if (earlier.time < order_.warps[access_.warp].settled) return true;
  const Piece &before = earlier.piece, &now = access_.piece;
  if (before.lanes == now.lanes && count(now.lanes) == 1) return true;
  if (before.base != now.base || before.stride != now.stride) return false;
  if (now.stride) return true;
  // Lanes that have stored to one place together may each read it, and an atomic's result tells a
  // lane that the others have been there.
  if (now.lanes & ~before.lanes) return false;
  if (earlier.kind == kWrite) return !writes(access_.kind);
  return writes(earlier.kind) && roles_[earlier.site].acquiring != Acquiring::Never;
}

Rivalry::Clash Rivalry::clash(const Record& earlier, const Order::Group& group) const {
  const Piece &before = earlier.piece, &now = access_.piece;
  Clash found{0, group.lanes & now.lanes, 0};
  if (!found.lanes) return found;
  auto lanes_in = [&](const View& view) {
    return view.lanes(earlier.block, earlier.strand(), earlier.time);
  };
  Mask unordered = before.lanes & ~lanes_in(group.knows.seen);
  if (roles_[access_.site].passes_cache) unordered &= ~lanes_in(group.knows.glimpsed);
  if (!unordered) return found;

  const bool is_own_warp = earlier.block == access_.block && earlier.strand() == access_.warp &&
                           earlier.time < kInFlight;
  const ByteMask ours = now.of_lanes(found.lanes, pattern_);
  for (int lane : Each{unordered}) {
    ByteMask bytes = before.of_lane(lane, roles_[earlier.site].pattern) & ours;
    const bool is_alone = now.stride || found.lanes == only(lane);
    if (is_own_warp && found.lanes & only(lane) && is_alone) bytes &= ~now.of_lane(lane, pattern_);
    found.bytes |= bytes;
    found.other_lanes |= Mask(bytes != 0) << lane;
  }
  return found;
}

Hazard Rivalry::explain(const Record& earlier, const Order::Group& group, Mask other_lanes) const {
  if (earlier.time >= kInFlight || earlier.tracker) return Hazard::InFlight;
  if (!conflict_within_block(earlier.kind, access_.kind)) return Hazard::Narrow;
  for (const View& view : group.knows.awaiting) {
    if (view.lanes(earlier.block, earlier.strand(), earlier.time) & other_lanes) {
      return Hazard::NoAcquire;
    }
  }
  return Hazard::Race;
}

void Rivalry::report(const Record& earlier, const Order::Group& group, Clash clash, Hazard hazard) {
  const int offset = first_byte(clash.bytes);
  const ByteMask byte = ByteMask{1} << offset;
  Mask ours = access_.piece.lanes_on(byte, pattern_) & group.lanes;
  Mask theirs = earlier.piece.lanes_on(byte, roles_[earlier.site].pattern) & clash.other_lanes;
  // The example should have two threads.
  if (earlier.block == access_.block && earlier.warp == access_.warp) {
    if (theirs & ~only(first(ours))) {
      theirs &= ~only(first(ours));
    } else if (ours & ~theirs) {
      ours &= ~theirs;
    }
  }
  const int lane = first(ours);
  reports_.add(hazard, {access_.site, access_.block, Word(access_.warp * kLanes + lane)},
               {earlier.site, earlier.block, Word(earlier.warp * kLanes + first(theirs))},
               line_ + access_.piece.offset(lane),
               access_.piece.lanes_on(clash.bytes, pattern_) & clash.lanes);
}

// The bytes to which the store gives another value.
ByteMask Rivalry::changed() const {
  const Piece& piece = access_.piece;
  ByteMask bytes = 0;
  std::optional<Region> region;
  for (int lane : Each{piece.lanes}) {
    const Address address = line_ + piece.offset(lane);
    if (!region || !region->holds(address, address + 1))
      region = warp_.worker->find_region(address);
    if (!region) continue;  // the host has just freed it
    if (values_->differ_from(lane, warp_.host_pointer(*region, address, lane))) {
      bytes |= piece.of_lane(lane, pattern_);
    }
  }
  return bytes;
}

void examine_lanes(const Warp& warp, const Access& access, Reports& reports) {
  const Shape& shape = access.shape;
  auto party = [&](int lane) {
    return Party{access.site, Word(warp.thread_block->number), warp.index * kLanes + lane};
  };
  for (Mask rest = shape.lanes; rest;) {
    const int leader = first(rest);
    Mask alike = 0, different = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      alike |= shape.offsets[lane] == shape.offsets[leader] ? kLaneBits[lane] : 0;
    }
    const Mask others = alike & rest & ~only(leader);
    rest &= ~alike;
    if (!others) continue;
    for (int lane : Each{others}) different |= Mask(access.values->differ(lane, leader)) << lane;
    const Mask lanes = different ? different : others;
    reports.add(different ? Hazard::Race : Hazard::SameValue, party(first(lanes)), party(leader),
                access.origin + shape.offsets[leader], lanes);
  }
}

}  // namespace warplens::check
