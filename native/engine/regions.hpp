// Which device addresses are valid, and where their bytes are.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <shared_mutex>

#include "program.hpp"

namespace warplens {

struct Region {
  Address begin = 0, end = 0;
  Address bias = 0;  // what to add to an address to get the host's
  Space space = Space::Global;
  bool writable = true;

  bool holds(Address low, Address high) const { return begin <= low && low < high && high <= end; }
};

class Regions {
 public:
  void add(const Region& region);
  void remove(Address begin);
  std::optional<Region> find(Address address) const;

  // While this stays the same, a region that was found is still valid.
  uint64_t removals() const { return removals_.load(std::memory_order_relaxed); }

 private:
  std::map<Address, Region> by_begin_;
  std::atomic<uint64_t> removals_{0};
  mutable std::shared_mutex mutex_;
};

}  // namespace warplens
