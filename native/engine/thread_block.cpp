#include "thread_block.hpp"

#include <algorithm>

#include "worker.hpp"

namespace warplens {

ThreadBlock::ThreadBlock(Worker& worker)
    : shared(worker.plan.shared_bytes()),
      uniform_storage(worker.plan.uniforms.size()),
      worker_(worker) {
  std::copy(worker.plan.uniforms.begin(), worker.plan.uniforms.end(), uniforms);
  for (Word index = 0; index * kLanes < worker.plan.threads(); ++index) {
    warps.push_back(std::make_unique<Warp>(worker, *this, index));
  }
}

void ThreadBlock::start(uint64_t block_number) {
  number = block_number;
  const auto [width, height, depth] = worker_.plan.grid;
  const Word index[] = {Word(number % width), Word(number / width % height),
                        Word(number / width / height), Word(number)};
  std::memcpy(uniforms + kBlockIndex, index, sizeof index);
  worker_.program.code.run(worker_.program.prologue, *warps[0], nullptr, uniforms);

  for (int barrier : Each{used_barriers_}) barriers_[barrier] = {};
  used_barriers_ = 0;
  live_warps = warps.size();
  for (auto& warp : warps) warp->start();
  if (UNLIKELY(worker_.observer)) worker_.observer->started(*this, worker_.plan.shared_bytes());
}

void ThreadBlock::finish() {
  worker_.program.code.run(worker_.program.epilogue, *warps[0], nullptr, uniforms);
}

void ThreadBlock::arrive(Warp& warp, const Arrival& arrival) {
  Barrier& barrier = barriers_[arrival.barrier];
  used_barriers_ |= only(arrival.barrier);
  barrier.expected = arrival.warps();
  barrier.arrived += 1;
  barrier.votes_for += arrival.votes_for;
  barrier.votes_against += arrival.votes_against;
  if (arrival.waits) {
    barrier.waiting |= only(warp.index);
  } else {
    warp.leave_barrier();
  }
  release_if_complete(barrier);
}

void ThreadBlock::warp_exited() {
  --live_warps;
  for (int index : Each{used_barriers_}) release_if_complete(barriers_[index]);
}

void ThreadBlock::release_if_complete(Barrier& barrier) {
  if (barrier.arrived < (barrier.expected ? barrier.expected : live_warps)) return;
  if (UNLIKELY(worker_.observer) && barrier.arrived) {
    worker_.observer->opened(*this, &barrier - barriers_, barrier.waiting);
  }
  for (int index : Each{barrier.waiting}) {
    Warp& warp = *warps[index];
    warp.votes_for = barrier.votes_for;
    warp.votes_against = barrier.votes_against;
    warp.leave_barrier();
  }
  barrier = {};
}

bool ThreadBlock::deadlocked() const {
  return live_warps && std::all_of(warps.begin(), warps.end(),
                                   [](auto& warp) { return !warp->live || warp->blocked; });
}

}  // namespace warplens
