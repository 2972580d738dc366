// A resident thread block. Its storage serves one block of the grid after another.
#pragma once

#include "warp.hpp"

namespace warplens {

constexpr Word kBarriers = 16;

struct ThreadBlock {
  uint64_t number = 0;  // in the grid, x fastest
  Word live_warps = 0;
  Bytes shared;
  Bytes uniform_storage;
  char* const uniforms = uniform_storage.get();
  std::vector<std::unique_ptr<Warp>> warps;

  explicit ThreadBlock(Worker& worker);
  void start(uint64_t number);
  void finish();
  void arrive(Warp& warp, const Arrival& arrival);
  void arrive_plainly(const Warp& warp) {
    Barrier& barrier = barriers_[0];
    used_barriers_ |= 1;
    barrier.expected = 0;
    barrier.waiting |= only(warp.index);
    if (++barrier.arrived >= live_warps) release_if_complete(barrier);
  }
  void warp_exited();
  bool deadlocked() const;

 private:
  struct Barrier {
    Word expected, arrived;  // in warps
    Mask waiting;
    Word votes_for, votes_against;
  };
  void release_if_complete(Barrier& barrier);

  Worker& worker_;
  Barrier barriers_[kBarriers] = {};
  Mask used_barriers_ = 0;
};

}  // namespace warplens
