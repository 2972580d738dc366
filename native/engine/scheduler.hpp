// The order in which work gets its turn. A warp keeps its turn until it waits or has run long.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

namespace warplens {

struct Warp;

// Workers share one scheduler. This one, the default, leaves everything in index order.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  // Which thread block is the `turn`th to start. This must be a permutation.
  virtual uint64_t block(uint64_t turn, uint64_t /*blocks*/) const { return turn; }
  // Before each round of turns. The warps come in the order in which they started.
  virtual void arrange(std::vector<Warp*>& /*warps*/) const {}
};

class Backwards : public Scheduler {
 public:
  uint64_t block(uint64_t turn, uint64_t blocks) const override { return blocks - 1 - turn; }
  void arrange(std::vector<Warp*>& warps) const override {
    std::reverse(warps.begin(), warps.end());
  }
};

// Another order for each seed. It has state, so its launch has one worker.
class Shuffled : public Scheduler {
 public:
  // No block starts outside its `window` of neighbours, as one may wait for those before it.
  Shuffled(uint64_t seed, uint64_t window) : seed_(seed), window_(window), random_(seed) {}

  uint64_t block(uint64_t turn, uint64_t blocks) const override {
    const uint64_t start = turn - turn % window_, size = std::min(window_, blocks - start);
    const int half = (64 - __builtin_clzll(size) + 1) / 2;
    const uint64_t low = (uint64_t{1} << half) - 1;
    // A Feistel network permutes a power of four, and is applied until it lands within the window.
    uint64_t index = turn - start;
    do {
      for (uint64_t round = 0; round < 4; ++round) {
        const uint64_t key = mixed(mixed(seed_ + (round << 32)) + start + (index & low));
        index = (index & low) << half | ((index >> half ^ key) & low);
      }
    } while (index >= size);
    return start + index;
  }

  // std::shuffle differs between libraries.
  void arrange(std::vector<Warp*>& warps) const override {
    for (size_t size = warps.size(); size > 1; --size) {
      std::swap(warps[size - 1], warps[random_() % size]);
    }
  }

 private:
  static uint64_t mixed(uint64_t value) {
    for (int round = 0; round < 2; ++round) value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
    return value ^ value >> 31;
  }

  const uint64_t seed_, window_;
  mutable std::mt19937_64 random_;
};

}  // namespace warplens
