// The order in which work gets its turn. A warp keeps its turn until it waits or has run long.
#pragma once

#include <algorithm>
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

}  // namespace warplens
