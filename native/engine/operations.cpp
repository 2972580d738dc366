// Steps that concern the warp itself: special registers, fences and spin detection.
#include <algorithm>
#include <chrono>

#include "steps.hpp"
#include "worker.hpp"

namespace warplens {
namespace {

struct CountFlops {
  Word each;

  void run(Context c) const { c.warp.worker->tally.guarded_flops += each * count(c.lanes); }
};

template <class T, class Value>
void write(const Context& c, Word target, Value value) {
  T* __restrict const out = c.vector<T>(target);
  if (c.lanes == kAllLanes) {
    for (int lane = 0; lane < kLanes; ++lane) out[lane] = value(lane);
  } else {
    for (int lane : Each{c.lanes}) out[lane] = value(lane);
  }
}

struct ReadThreadIndex {
  Word target, axis;

  void run(Context c) const {
    const Word* const index = c.warp.thread_index[axis];
    Word* const out = c.vector<Word>(target);
    if (c.lanes == kAllLanes) {
      for (int row = 0; row < kRows; ++row) {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(out) + row,
                            reinterpret_cast<const __m256i*>(index)[row]);
      }
    } else {
      for (int lane : Each{c.lanes}) out[lane] = index[lane];
    }
  }
};

struct ReadLane {
  Word target;

  void run(Context c) const {
    write<Word>(c, target, [](int lane) { return lane; });
  }
};

struct ReadLanesBelow {
  Word target;

  void run(Context c) const {
    write<Word>(c, target, [](int lane) { return kLaneBits[lane] - 1; });
  }
};

// Copies constant memory into the uniforms.
struct Fetch {
  Word target, size;
  const void* source __attribute__((packed, aligned(4)));

  void run(Context c) const { std::memcpy(c.uniforms + (target - kUniform), source, size); }
};

template <Word Warp::* field>
struct ReadField {
  Word target;

  void run(Context c) const {
    write<Word>(c, target, [value = c.warp.*field](int) { return value; });
  }
};

// The clock follows the instructions issued, so that it repeats from run to run.
uint64_t cycles(Warp& warp) {
  constexpr uint64_t kCyclesPerInstruction = 4;
  return (warp.worker->issued + warp.issued) * kCyclesPerInstruction + ++warp.worker->clock_reads;
}

uint64_t nanoseconds(Warp&) {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <uint64_t now(Warp&)>
struct ReadTime {
  Word target;

  void run(Context c) const {
    write<uint64_t>(c, target, [time = now(c.warp)](int) { return time; });
  }
};

struct Fence {
  Word ordering, scope, is_injected;

  void run(Context c) const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    Observer* const observer = c.warp.worker->observer;
    if (observer && !is_injected) observer->fence(c.warp, c.lanes, ordering, scope);
  }
};

// Copies complete at once, so their groups matter only to an observer.
struct Group {
  Grouping grouping;

  void run(Context c) const {
    if (Observer* observer = c.warp.worker->observer) observer->grouped(c.warp, c.lanes, grouping);
  }
};

bool require_all_lanes(const Word* pc, char*, char*, Mask lanes, Warp* warp) {
  if (lanes == kAllLanes) return true;
  const Word thread = warp->index * kLanes + first(lanes);
  warp->worker->launch.fail(
      {{Trouble::LanesMissing, *pc, warp->id().thread_block, thread, ~lanes}});
  return false;
}

Word hash(uint64_t value) { return value * 0x9e3779b97f4a7c15 >> 32; }

// Follows an access whose result decides a branch. Lanes that keep reading the same value from
// the same address are waiting for another thread, so they give way to it.
template <class T>
struct Watch {
  Word value, shape, site, poll;

  void run(Context c) const {
    constexpr uint8_t kRepeatsUntilSpin = 4;
    Worker& worker = *c.warp.worker;
    const Shape& addresses = worker.shapes[shape];
    Poll& last = c.warp.polls[poll];
    uint8_t fewest = kRepeatsUntilSpin;
    for (int lane : Each{c.lanes}) {
      const Word address = hash(addresses.origin + addresses.offsets[lane]);
      const Word seen = hash(c.vector<T>(value)[lane]);
      const bool moved = std::exchange(last.addresses[lane], address) != address;
      const bool changed = std::exchange(last.values[lane], seen) != seen;
      worker.round.scanned |= moved;
      worker.round.progressed |= !moved && changed && last.repeats[lane];
      last.repeats[lane] =
          moved || changed ? 0 : std::min<int>(last.repeats[lane] + 1, kRepeatsUntilSpin);
      fewest = std::min(fewest, last.repeats[lane]);
    }
    const bool spinning = fewest == kRepeatsUntilSpin;
    if (fewest) c.warp.give_way(spinning ? Wait::Spin : Wait::Turn);
    worker.round.spun |= spinning;
    worker.round.looked_outside |= c.warp.reaches[site].region.space != Space::Shared;
    c.warp.polled_site = site;
  }
};

}  // namespace

void add_operation_handlers(Handlers& handlers) {
  handlers.insert({
      {"count_flops", handler<CountFlops>},
      {"thread_index", handler<ReadThreadIndex>},
      {"fetch", handler<Fetch>},
      {"lanes_below", handler<ReadLanesBelow>},
      {"lane", handler<ReadLane>},
      {"warp_index", handler<ReadField<&Warp::index>>},
      {"votes_for", handler<ReadField<&Warp::votes_for>>},
      {"votes_against", handler<ReadField<&Warp::votes_against>>},
      {"cycles", handler<ReadTime<cycles>>},
      {"nanoseconds", handler<ReadTime<nanoseconds>>},
      {"fence", handler<Fence>},
      {"group", handler<Group>},
      {"require_all_lanes", require_all_lanes},
      {"watch.8", handler<Watch<uint8_t>>},
      {"watch.16", handler<Watch<uint16_t>>},
      {"watch.32", handler<Watch<uint32_t>>},
      {"watch.64", handler<Watch<uint64_t>>},
      {"watch.128", handler<Watch<__uint128_t>>},
  });
}

}  // namespace warplens
