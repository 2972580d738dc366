// `cp.async.bulk`: each lane copies a whole range. It counts as one ideal request at each end.
#include "steps.hpp"
#include "worker.hpp"

namespace warplens {
namespace {

struct Operands {
  Word addresses[2], size;  // the target comes first
  Word sites[2];
};

// Where a range is in the host; null if it is not valid.
char* admit(Warp& warp, int lane, Word site_index, Address address, Word size) {
  Worker& worker = *warp.worker;
  const Site& site = worker.program.sites[site_index];
  const auto region = worker.find_region(address);
  std::optional<Trouble> trouble;
  if (address % site.size) {
    trouble = Trouble::Misaligned;
  } else if (!region || region->space != site.space) {
    trouble = Trouble::Invalid;
  } else if (!region->holds(address, address + size)) {
    trouble = Trouble::Invalid;
    address = region->end;
  } else if (site.direction == Direction::Store && !region->writable) {
    trouble = Trouble::ReadOnly;
  }
  if (trouble) {
    worker.report(
        {*trouble, site_index, warp.id().thread_block, warp.index * kLanes + lane, address});
    return nullptr;
  }

  const Address unit = site.space == Space::Global ? 32 : 128;
  const uint64_t ideal = (size + unit - 1) / unit;
  const uint64_t units =
      site.space == Space::Global ? (address % unit + size + unit - 1) / unit : ideal;
  add_counts(worker.tally.accesses[site_index][Word(site.space)],
             {1, size, units, ideal, units, ideal});
  if (site.space == Space::Global && site.row != kNone) {
    const uint64_t read = site.direction == Direction::Load ? size : 0;
    add_counts(worker.tally.traffic[region->begin], {read, size - read, units});
  }
  if (worker.observer) worker.observer->range(warp, lane, site_index, site.space, address, size);
  return warp.host_pointer(*region, address, lane);
}

}  // namespace

bool copy_bulk(const Word* step, char* registers, char* uniforms, Mask lanes, Warp* warp) {
  const auto& operands = *reinterpret_cast<const Operands*>(step);
  for (int lane : Each{lanes}) {
    const Word size = read_lane<Word>(operands.size, lane, registers, uniforms);
    if (!size) continue;
    Address addresses[2];
    char* pointers[2];
    for (int end : {1, 0}) {
      addresses[end] = read_lane<Address>(operands.addresses[end], lane, registers, uniforms);
      pointers[end] = admit(*warp, lane, operands.sites[end], addresses[end], size);
      if (!pointers[end] && !warp->worker->plan.keep_going) return false;
    }
    if (pointers[0] && pointers[1]) std::memmove(pointers[0], pointers[1], size);
    if (pointers[0] && !pointers[1]) std::memset(pointers[0], 0, size);
    if (Observer* observer = warp->worker->observer)
      observer->copy(addresses[0], addresses[1], size);
  }
  return true;
}

}  // namespace warplens
