#include "request.hpp"

namespace warplens {
namespace {

Addresses addresses_of(const Shape& shape, Address address) {
  Addresses addresses;
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = address + shape.offsets[lane];
  return addresses;
}

}  // namespace

void Request::keep_example(const Shape& part, Address at, Space space, int waste) const {
  warp.worker->reaches[site_index].worst_waste = waste;
  if (site().row == kNone || site().is_absorbed) return;
  warp.worker->tally.examples[site_index] = {waste, space, part.lanes, addresses_of(part, at)};
}

void Request::notify(const Shape& part, Address at, Space space) const {
  warp.worker->observer->access(warp.id(), part.lanes, site(), space, addresses_of(part, at));
}

// Points the site's reach at the region that holds one lane's access, if that access is valid.
std::optional<Trouble> Request::reach_for(Address at) const {
  Worker& worker = *warp.worker;
  Reach& reach = worker.reaches[site_index];
  if (at & (site().size - 1)) return Trouble::Misaligned;
  if (reach.region.holds(at, at + site().size)) return std::nullopt;

  const auto region = worker.find_region(at);
  if (!region || !region->holds(at, at + site().size)) return Trouble::Invalid;
  // A constant's address, as the host is given it, is good for global accesses.
  const bool as_global = site().space == Space::Global && region->space == Space::Constant;
  if (site().space != Space::Generic && site().space != region->space && !as_global) {
    return Trouble::Invalid;
  }
  if (site().direction != Direction::Load && !region->writable) return Trouble::ReadOnly;
  reach.region = *region;
  if (as_global) reach.region.space = Space::Global;
  const bool counted = reach.region.space == Space::Global && site().row != kNone;
  reach.traffic = counted ? &worker.tally.traffic[region->begin] : nullptr;
  return std::nullopt;
}

bool Request::admit_each(char* pointers[kLanes]) const {
  Worker& worker = *warp.worker;
  const Reach& reach = worker.reaches[site_index];
  const Addresses addresses = addresses_of(shape, address);
  auto part_of = [&](Mask lanes) {
    Shape part;
    part.origin = addresses[first(lanes)];
    part.learn(addresses.data(), part.origin, lanes, site().size);
    return part;
  };

  Mask by_space[Word(Space::Generic)] = {};
  for (Mask rest = shape.lanes; rest;) {
    const int leader = first(rest);
    if (const auto trouble = reach_for(addresses[leader])) {
      const Fault fault{*trouble, site_index, warp.id().thread_block, warp.index * kLanes + leader,
                        addresses[leader]};
      if (!worker.plan.keep_going) {
        worker.launch.fail({fault});
        return false;
      }
      worker.tally.tolerate(fault);
      pointers[leader] = static_cast<char*>(std::memset(worker.nowhere[leader], 0, site().size));
      rest &= ~only(leader);
      continue;
    }
    Mask together = 0;
    for (int lane : Each{rest}) {
      const Address at = addresses[lane];
      if (at & (site().size - 1) || !reach.region.holds(at, at + site().size)) continue;
      together |= only(lane);
      pointers[lane] = warp.host_pointer(reach.region, at, lane);
    }
    if (reach.traffic) {
      Shape part = part_of(together);
      add_traffic(*reach.traffic, part.cost(part.origin, Space::Global, site()));
    }
    by_space[Word(reach.region.space)] |= together;
    rest &= ~together;
  }

  for (Word space = 0; space < Word(Space::Generic); ++space) {
    if (!by_space[space]) continue;
    Shape part = part_of(by_space[space]);
    if (space < kCountedSpaces) charge(part, part.origin, Space(space));
    if (worker.observer) notify(part, part.origin, Space(space));
  }
  return true;
}

}  // namespace warplens
