#include "registry.h"

#include <pthread.h>

#include <mutex>
#include <unordered_map>

namespace warplens::registry {
namespace {

std::mutex lock;

// A template's host address can be registered by several binaries; any of them will do.
auto& symbols() {
  static auto* table = [] {
    auto unlock = [] { lock.unlock(); };
    pthread_atfork([] { lock.lock(); }, unlock, unlock);
    return new std::unordered_multimap<const void*, Symbol>;
  }();
  return *table;
}

}  // namespace

void add(const void* host_address, Symbol symbol) {
  auto& table = symbols();
  std::lock_guard guard(lock);
  for (auto [known, end] = table.equal_range(host_address); known != end; ++known) {
    if (known->second.description.binary != symbol.description.binary) continue;
    known->second = symbol;
    return;
  }
  table.emplace(host_address, symbol);
}

std::optional<Symbol> find(const void* host_address) {
  auto& table = symbols();
  std::lock_guard guard(lock);
  auto found = table.find(host_address);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::vector<const void*> managed_variables(Word binary) {
  auto& table = symbols();
  std::lock_guard guard(lock);
  std::vector<const void*> found;
  for (auto& [address, symbol] : table)
    if (symbol.is_managed && symbol.description.binary == binary) found.push_back(address);
  return found;
}

void remove(Word binary) {
  auto& table = symbols();
  std::lock_guard guard(lock);
  for (auto each = table.begin(); each != table.end();)
    each = each->second.description.binary == binary ? table.erase(each) : std::next(each);
}

}  // namespace warplens::registry
