#include "request.hpp"

namespace warplens {

Request::Request(Warp& warp, Word shape, Word site, Address offset, const Values* values)
    : warp_(warp),
      worker_(*warp.worker),
      shape_(warp.shapes[shape]),
      site_index_(site),
      site_(worker_.program.sites[site]),
      reach_(warp.reaches[site]),
      values_(values),
      offset_(offset),
      address_(shape_.origin + offset) {
  reach_.settle(worker_.tally, site, site_.direction);
}

bool Request::admit_together() {
  const Region& region = reach_.region;
  const int64_t high = shape_.high - site_.unused_tail;
  auto fits = [&] { return region.holds(address_ + shape_.low, address_ + high); };
  if ((shape_.odd_bits | address_) & (site_.size - 1)) return false;
  if (!fits() && (reach_for(address_, site_.size - site_.unused_tail) || !fits())) return false;
  const bool is_local = region.space == Space::Local;
  reach_.space = region.space;
  reach_.bias = offset_ + region.bias;
  reach_.layout = is_local ? Layout::Scattered : shape_.layout;
  reach_.lane_stride = is_local ? worker_.plan.stack_stride() : 0;
  reach_.first_origin = region.begin - shape_.low - offset_;
  reach_.origin_span = (region.end - region.begin) - (high - shape_.low);
  reach_.phase_bits = phase_bits(region.space) | (site_.size - 1);
  reach_.phase = shape_.origin & reach_.phase_bits;
  reach_.cost = shape_.cost(address_, region.space, site_);
  reach_.repeats = 1;
  (worker_.observer ? reach_.observed_version : reach_.version) = shape_.version;
  note(shape_, address_, region.space, reach_.cost);
  return true;
}

bool Request::admit_each(char* pointers[kLanes], const Word* sizes) {
  auto size = [&](int lane) {
    return sizes ? std::min(sizes[lane], site_.size) : site_.size - site_.unused_tail;
  };
  const Addresses addresses = addresses_of(shape_, address_);
  Shape part;
  auto price = [&](Mask lanes, Space space) {
    part.origin = addresses[first(lanes)];
    part.learn(addresses.data(), part.origin, lanes, site_.size);
    return part.cost(part.origin, space, site_);
  };

  Mask by_space[Word(Space::Generic)] = {};
  for (Mask rest = shape_.lanes; rest;) {
    const int leader = first(rest);
    if (const auto trouble = reach_for(addresses[leader], size(leader))) {
      const Fault fault{*trouble, site_index_, warp_.id().thread_block,
                        warp_.index * kLanes + leader, addresses[leader]};
      if (!worker_.report(fault)) return false;
      pointers[leader] = static_cast<char*>(std::memset(worker_.nowhere[leader], 0, site_.size));
      rest &= ~only(leader);
      continue;
    }
    Mask together = 0;
    for (int lane : Each{rest}) {
      const Address at = addresses[lane];
      if (at & (site_.size - 1) || !reach_.region.holds(at, at + size(lane))) continue;
      together |= only(lane);
      pointers[lane] = warp_.host_pointer(reach_.region, at, lane);
    }
    if (reach_.traffic) reach_.traffic->add(price(together, Space::Global), 1, site_.direction);
    by_space[Word(reach_.region.space)] |= together;
    rest &= ~together;
  }

  for (Word space = 0; space < Word(Space::Generic); ++space) {
    if (!by_space[space]) continue;
    const Cost cost = price(by_space[space], Space(space));
    if (space < kCountedSpaces) worker_.tally.accesses[site_index_][space].add(cost, 1);
    note(part, part.origin, Space(space), cost);
  }
  return true;
}

// Points the site's reach at the region that holds one lane's access, if that access is valid.
std::optional<Trouble> Request::reach_for(Address at, Word size) {
  if (at & (site_.size - 1)) return Trouble::Misaligned;
  if (reach_.region.holds(at, at + size)) return std::nullopt;

  const auto region = worker_.find_region(at);
  if (!region || !region->holds(at, at + size)) return Trouble::Invalid;
  // A constant's address, as the host is given it, is good for global accesses.
  const bool as_global = site_.space == Space::Global && region->space == Space::Constant;
  if (site_.space != Space::Generic && site_.space != region->space && !as_global) {
    return Trouble::Invalid;
  }
  if (site_.direction != Direction::Load && !region->writable && !as_global) {
    return Trouble::ReadOnly;
  }
  reach_.region = *region;
  if (as_global) reach_.region.space = Space::Global;
  const bool counted = reach_.region.space == Space::Global && site_.row != kNone;
  reach_.traffic = counted ? &worker_.tally.traffic[region->begin] : nullptr;
  return std::nullopt;
}

void Request::note(const Shape& part, Address at, Space space, Cost cost) {
  const int waste = cost.merged_units - cost.merged_ideal_units;
  if (UNLIKELY(waste > reach_.worst_waste) && site_.row != kNone && !site_.is_absorbed) {
    reach_.worst_waste = waste;
    worker_.tally.examples[site_index_] = {waste, space, part.lanes, addresses_of(part, at)};
  }
  if (UNLIKELY(worker_.observer)) {
    worker_.observer->access(warp_, {site_index_, space, part, at, &part != &shape_, values_});
  }
}

}  // namespace warplens
