#include "launch.hpp"

#include <immintrin.h>

#include <chrono>

#include "worker.hpp"

namespace warplens {
namespace {

// A library built with -ffast-math turns on flush-to-zero for its whole process.
class IeeeArithmetic {
 public:
  IeeeArithmetic() { _mm_setcsr(_MM_MASK_MASK); }
  ~IeeeArithmetic() {
    _mm_setcsr(saved_);
    _mm256_zeroupper();  // which generated handlers leave to us
  }

 private:
  const unsigned saved_ = _mm_getcsr();
};

}  // namespace

Launch::Launch(const Program& program, const Regions& regions, Plan plan, Service service,
               const Scheduler& scheduler, Observer* observer)
    : program(program),
      regions(regions),
      plan(std::move(plan)),
      service(std::move(service)),
      scheduler(scheduler),
      observer(observer),
      tally(program),
      states_(this->plan.workers) {}

// Lets other threads see a worker's tally for as long as that lives.
class Launch::Shown {
 public:
  Shown(Launch& launch, const Tally* tally) : launch_(tally ? &launch : nullptr) { show(tally); }
  ~Shown() { show(nullptr); }

 private:
  void show(const Tally* tally) {
    if (!launch_) return;
    std::lock_guard lock(launch_->mutex_);
    launch_->first_tally_ = tally;
  }

  Launch* const launch_;
};

std::vector<BlockCounts> Launch::blocks_so_far() {
  std::lock_guard lock(mutex_);
  return (first_tally_ ? *first_tally_ : tally).blocks;
}

void Launch::run() {
  const auto begin = std::chrono::steady_clock::now();
  work(0);
  for (std::thread& recruit : recruits_) recruit.join();
  duration_ns = std::chrono::nanoseconds(std::chrono::steady_clock::now() - begin).count();
  if (error_) std::rethrow_exception(error_);
}

void Launch::work(Word index) {
  const IeeeArithmetic arithmetic;
  states_[index] = kWorking;
  try {
    Worker worker(*this, index);
    const Shown shown(*this, index ? nullptr : &worker.tally);
    worker.run();
    std::lock_guard lock(mutex_);
    tally.add(worker.tally);
  } catch (...) {
    std::lock_guard lock(mutex_);
    error_ = std::current_exception();
    stop();
  }
  states_[index] = kAbsent;
}

void Launch::recruit() {
  for (Word index = 1; index < plan.workers && has_unclaimed(); ++index) {
    states_[index] = kWorking;
    recruits_.emplace_back(&Launch::work, this, index);
  }
}

Launch::Turns Launch::claim(uint64_t blocks) {
  const uint64_t begin = std::min(claimed_.fetch_add(blocks), plan.blocks());
  return {begin, std::min(begin + blocks, plan.blocks())};
}

void Launch::fail(std::vector<Fault> causes) {
  std::lock_guard lock(mutex_);
  if (!stopped()) faults = std::move(causes);
  stop();
}

void Launch::doubt_stalls() {
  for (auto& state : states_) {
    for (State stalled : {kStalled, kSpinning}) state.compare_exchange_strong(stalled, kWorking);
  }
}

}  // namespace warplens
