// Checking and counting one warp's access to memory.
#pragma once

#include "worker.hpp"

namespace warplens {

struct Request {
  Warp& warp;
  Shape& shape;
  Word site_index;
  Address address;  // the first active lane's

  // The fast path, for aligned lanes that all lie in the region which this site reached last.
  // Counts the request and returns where `address` is in the host; else returns null.
  __attribute__((always_inline)) char* admit(Word size) const {
    Worker& worker = *warp.worker;
    Reach& reach = worker.reaches[site_index];
    const Region& region = reach.region;
    if (UNLIKELY(!region.holds(address + shape.low, address + shape.high) ||
                 ((address | shape.odd_bits) & (size - 1)))) {
      return nullptr;
    }
    if (region.space < Space(kCountedSpaces)) {
      const Cost& cost = charge(shape, address, region.space);
      if (reach.traffic) add_traffic(*reach.traffic, cost);
    }
    if (UNLIKELY(worker.observer)) notify(shape, address, region.space);
    return reinterpret_cast<char*>(address + region.bias + warp.bias[Word(region.space)]);
  }

  // The slow path, for anything else. Gives each active lane's place in the host, or returns
  // false on a fault.
  bool admit_each(char* pointers[kLanes]) const;

 private:
  const Site& site() const { return warp.worker->program.sites[site_index]; }

  __attribute__((always_inline)) const Cost& charge(Shape& part, Address at, Space space) const {
    Worker& worker = *warp.worker;
    const Cost& cost = part.cost(at, space, site());
    worker.tally.accesses[site_index][Word(space)].add(cost);
    const int waste = cost.merged_units - cost.merged_ideal_units;
    if (UNLIKELY(waste > worker.reaches[site_index].worst_waste))
      keep_example(part, at, space, waste);
    return cost;
  }

  void add_traffic(Traffic& traffic, const Cost& cost) const {
    traffic.bytes_read += site().direction == Direction::Store ? 0 : cost.bytes;
    traffic.bytes_written += site().direction == Direction::Load ? 0 : cost.bytes;
    traffic.sectors += cost.units;
  }

  void keep_example(const Shape& part, Address at, Space space, int waste) const;
  void notify(const Shape& part, Address at, Space space) const;
  std::optional<Trouble> reach_for(Address at) const;
};

}  // namespace warplens
