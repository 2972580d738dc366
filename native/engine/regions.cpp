#include "regions.hpp"

#include <mutex>

namespace warplens {

void Regions::add(const Region& region) {
  std::unique_lock lock(mutex_);
  by_begin_[region.begin] = region;
}

void Regions::remove(Address begin) {
  std::unique_lock lock(mutex_);
  by_begin_.erase(begin);
  ++removals_;
}

std::optional<Region> Regions::find(Address address) const {
  std::shared_lock lock(mutex_);
  auto after = by_begin_.upper_bound(address);
  if (after == by_begin_.begin() || address >= std::prev(after)->second.end) return std::nullopt;
  return std::prev(after)->second;
}

}  // namespace warplens
