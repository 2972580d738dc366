// One launch: hands thread blocks to workers, and collects what they found.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "regions.hpp"
#include "scheduler.hpp"
#include "tally.hpp"
#include "warp.hpp"

namespace warplens {

using Dim3 = std::array<Word, 3>;

// A thread that calls a function which the host serves.
struct Caller {
  Warp* warp;
  int lane;
  Word function, block;
  std::vector<uint64_t> arguments;

  // Up to `size` bytes at a generic address: as many as are valid.
  std::string read(Address address, size_t size) const;
};

// Gives each caller's result, or nothing to end the launch.
using Service = std::function<std::optional<std::vector<uint64_t>>(const std::vector<Caller>&)>;

struct Plan {
  Dim3 grid, block;
  std::string uniforms;
  Span parameters;           // within the uniforms
  std::vector<Span> shared;  // the variables, by address
  Word stack_bytes;
  Word workers;
  uint64_t resident_threads;  // how many a GPU would hold at once
  bool cooperative;
  bool keep_going;

  Word threads() const { return block[0] * block[1] * block[2]; }
  uint64_t blocks() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  Word shared_bytes() const { return shared.empty() ? 0 : shared.back().end; }
  // An odd number of cache lines, so that the lanes' stacks do not share cache sets.
  size_t stack_stride() const { return stack_bytes ? (stack_bytes + 63) / 64 * 64 | 64 : 0; }
};

class Launch {
 public:
  const Program& program;
  const Regions& regions;
  const Plan plan;
  const Service service;
  const Scheduler& scheduler;
  Observer* const observer;

  Tally tally;
  std::vector<Fault> faults;  // those that ended it
  uint64_t duration_ns = 0;

  Launch(const Program&, const Regions&, Plan, Service, const Scheduler&, Observer*);

  // Works in the calling thread, and returns when all workers have finished.
  void run();
  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  uint64_t finished_blocks() const { return finished_; }

  // The first worker's counts, as nearly as they can be read while it runs.
  std::vector<BlockCounts> blocks_so_far();

  // For workers.
  struct Turns {
    uint64_t begin = 0, end = 0;
  };
  Turns claim(uint64_t blocks);
  bool has_unclaimed() const { return claimed_ < plan.blocks(); }
  void finish(uint64_t blocks) { finished_ += blocks; }
  void recruit();
  void fail(std::vector<Fault> causes);

  // A worker is stalled while its blocks may only be waiting for others, and spinning if they are.
  enum State : uint8_t { kAbsent, kWorking, kStalled, kSpinning };
  void set_state(Word worker, State state) { states_[worker] = state; }
  bool all_stalled() const { return !some(kWorking); }
  bool all_spinning() const { return some(kSpinning) && !some(kWorking) && !some(kStalled); }
  void doubt_stalls();

 private:
  class Shown;

  bool some(State state) const { return std::count(states_.begin(), states_.end(), state); }
  void work(Word worker);

  std::vector<std::atomic<State>> states_;
  std::vector<std::thread> recruits_;
  const Tally* first_tally_ = nullptr;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::atomic<bool> stopped_{false};
  alignas(64) std::atomic<uint64_t> claimed_{0};
  std::atomic<uint64_t> finished_{0};
};

}  // namespace warplens
