// Steps that concern the warp itself: guards, special registers, fences and spin detection.
#include <algorithm>
#include <chrono>

#include "steps.hpp"
#include "worker.hpp"

namespace warplens {
namespace {

bool end_of_steps(const Word*, char*, char*, Mask, Warp*) { return true; }

// The steps up to the next guard or `Unguard` run only where the predicate holds.
struct Guard : Step {
  Word predicate;
  Mask negate;

  bool run(Context& c) const {
    c.lanes = c.warp.active & (read_predicate(predicate, c.registers, c.uniforms) ^ negate);
    return true;
  }
};

struct Unguard : Step {
  bool run(Context& c) const {
    c.lanes = c.warp.active;
    return true;
  }
};

struct CountFlops : Step {
  Word each;

  bool run(Context& c) const {
    c.warp.worker->tally.guarded_flops += each * count(c.lanes);
    return true;
  }
};

template <class T, class Value>
void write(const Context& c, const Step& step, Word target, Value value) {
  T* __restrict const out = c.vector<T>(target);
  if ((c.lanes | step.spare) == kAllLanes) {
    for (int lane = 0; lane < kLanes; ++lane) out[lane] = value(lane);
  } else {
    for (int lane : Each{c.lanes}) out[lane] = value(lane);
  }
}

struct ReadThreadIndex : Step {
  Word target, axis;

  bool run(Context& c) const {
    const Word* __restrict const index = c.warp.thread_index[axis];
    write<Word>(c, *this, target, [=](int lane) { return index[lane]; });
    return true;
  }
};

struct ReadLane : Step {
  Word target;

  bool run(Context& c) const {
    write<Word>(c, *this, target, [](int lane) { return lane; });
    return true;
  }
};

template <Word Warp::* field>
struct ReadField : Step {
  Word target;

  bool run(Context& c) const {
    write<Word>(c, *this, target, [value = c.warp.*field](int) { return value; });
    return true;
  }
};

// The clock follows the instructions issued, so that it repeats from run to run.
uint64_t cycles(Worker& worker) {
  constexpr uint64_t kCyclesPerInstruction = 4;
  return worker.issued * kCyclesPerInstruction + ++worker.clock_reads;
}

uint64_t nanoseconds(Worker&) {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <uint64_t now(Worker&)>
struct ReadTime : Step {
  Word target;

  bool run(Context& c) const {
    write<uint64_t>(c, *this, target, [time = now(*c.warp.worker)](int) { return time; });
    return true;
  }
};

struct Fence : Step {
  Word ordering, scope;

  bool run(Context& c) const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    Observer* const observer = c.warp.worker->observer;
    if (observer && c.lanes) observer->fence(c.warp.id(), c.lanes, ordering, scope);
    return true;
  }
};

// Follows an access whose result decides a branch. Lanes that keep reading the same value from
// the same address are waiting for another thread, so they give way to it.
template <class T>
struct Watch : Step {
  Word value, shape, poll;

  bool run(Context& c) const {
    constexpr uint8_t kRepeatsUntilSpin = 4;
    if (!c.lanes) return true;
    Worker& worker = *c.warp.worker;
    const Shape& addresses = worker.shapes[shape];
    Poll& last = c.warp.polls[poll];
    uint8_t fewest = kRepeatsUntilSpin;
    for (int lane : Each{c.lanes}) {
      const Address address = addresses.origin + addresses.offsets[lane];
      const Word seen = (address * 0x9e3779b97f4a7c15 + uint64_t(c.vector<T>(value)[lane])) *
                            0xd6e8feb86659fd93 >>
                        32;
      last.repeats[lane] =
          seen == last.seen[lane] ? std::min<int>(last.repeats[lane] + 1, kRepeatsUntilSpin) : 0;
      last.seen[lane] = seen;
      fewest = std::min(fewest, last.repeats[lane]);
    }
    const bool spinning = fewest == kRepeatsUntilSpin;
    if (fewest) c.warp.pause = std::max(c.warp.pause, spinning ? Wait::Spin : Wait::Turn);
    worker.round.progressed |= !fewest;
    worker.round.spun |= spinning;
    return true;
  }
};

}  // namespace

void add_operation_handlers(Handlers& handlers) {
  handlers.insert({
      {"end", end_of_steps},
      {"guard", handler<Guard>},
      {"unguard", handler<Unguard>},
      {"count_flops", handler<CountFlops>},
      {"thread_index", handler<ReadThreadIndex>},
      {"lane", handler<ReadLane>},
      {"warp_index", handler<ReadField<&Warp::index>>},
      {"votes_for", handler<ReadField<&Warp::votes_for>>},
      {"votes_against", handler<ReadField<&Warp::votes_against>>},
      {"cycles", handler<ReadTime<cycles>>},
      {"nanoseconds", handler<ReadTime<nanoseconds>>},
      {"fence", handler<Fence>},
      {"watch.8", handler<Watch<uint8_t>>},
      {"watch.16", handler<Watch<uint16_t>>},
      {"watch.32", handler<Watch<uint32_t>>},
      {"watch.64", handler<Watch<uint64_t>>},
      {"watch.128", handler<Watch<__uint128_t>>},
  });
}

}  // namespace warplens
