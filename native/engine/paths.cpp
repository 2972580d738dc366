// Running a warp: control flow, divergence and rejoining.
#include <algorithm>

#include "worker.hpp"

namespace warplens {
namespace {

constexpr int kIterationsPerTurn = 4096;
// A loop that runs this many whole turns counts as spinning, whatever it reads.
constexpr uint16_t kTurnsUntilSpin = 4096;

Address host_address(const char* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace

Warp::Warp(Worker& worker, ThreadBlock& block, Word index)
    : index(index),
      worker(&worker),
      thread_block(&block),
      polls(worker.program.polls),
      local_(worker.plan.stack_stride() * kLanes),
      kernel_frame_{Bytes(worker.program.functions[0].register_bytes), 0} {
  bias[Word(Space::Shared)] = host_address(block.shared.get()) - kSharedWindow;
  bias[Word(Space::Local)] = host_address(local_.get()) - kLocalWindow;
  bias[Word(Space::Parameter)] = host_address(block.uniforms) - kParameterWindow;

  const auto [width, height, depth] = worker.plan.block;
  for (Word lane = 0, thread = index * kLanes; lane < kLanes; ++lane, ++thread) {
    thread_index[0][lane] = thread % width;
    thread_index[1][lane] = thread / width % height;
    thread_index[2][lane] = thread / width / height;
  }
  const Word threads = worker.plan.threads() - index * kLanes;
  threads_ = threads < kLanes ? only(threads) - 1 : kAllLanes;
}

WarpId Warp::id() const { return {thread_block->number, index}; }

char* Warp::local(int lane) const { return local_.get() + lane * worker->plan.stack_stride(); }

char* Warp::host_pointer(const Region& region, Address address, int lane) const {
  if (region.space == Space::Local) return local(lane) + (address - kLocalWindow);
  return reinterpret_cast<char*>(address + region.bias + bias[Word(region.space)]);
}

void Warp::start() {
  live = threads_;
  blocked = false;
  path_count_ = 0;
  park({worker->program.functions[0].entry, live, &kernel_frame_, nullptr});
  std::fill(polls.begin(), polls.end(), Poll{});
}

bool Warp::take_turn() {
  fuel_ = kIterationsPerTurn;
  pause = Wait::None;
  for (int i = 0; i < path_count_; ++i) {
    if (paths_[i].wait == Wait::Turn || paths_[i].wait == Wait::Spin) paths_[i].wait = Wait::None;
  }
  while (live) {
    unsigned waits = 0;
    int next = path_count_ - 1;
    for (; next >= 0 && paths_[next].wait != Wait::None; --next)
      waits |= 1 << int(paths_[next].wait);
    if (next >= 0) {
      const Path path = paths_[next];
      for (--path_count_; next < path_count_; ++next) paths_[next] = paths_[next + 1];
      if (!follow(path)) return false;
      continue;
    }
    auto some = [&](Wait wait) { return waits >> int(wait) & 1; };
    if (waits == 1 << int(Wait::Barrier) && arrive_at_barrier()) return true;
    if (some(Wait::Collective) && release_collectives()) continue;
    if (some(Wait::Turn)) return true;
    if (release_a_join()) continue;
    blocked = !some(Wait::Spin);
    return true;
  }
  worker->round.progressed = true;
  thread_block->warp_exited();
  return true;
}

// Runs a path until it ends, waits or splits.
bool Warp::follow(Path path) {
  Worker& worker = *this->worker;
  const Block* const blocks = worker.program.blocks.data();
  const Word* const code = worker.program.code.data();
  BlockCounts* const counts = worker.tally.blocks.data();
  char* const uniforms = thread_block->uniforms;
  settled_ = worker.issued;

  auto suspend = [&](Wait wait) {
    settle(path);
    path.wait = wait;
    park(path);
    return true;
  };

  for (;;) {
    if (path.join && path.join->block == path.block && path.join->frame == path.frame) {
      if (!arrive(path)) return true;
      continue;
    }
    const Word here = path.block;
    const Block& block = blocks[here];
    char* const registers = path.frame->registers;
    active = path.lanes;
    counts[here].executions += 1;
    counts[here].lanes += count(path.lanes);
    worker.issued += block.length;
    if (UNLIKELY(worker.observer)) worker.observer->block(id(), path.lanes, here);
    if (block.code != kNone &&
        !run_steps(code + block.code, registers, uniforms, path.lanes, this)) {
      return false;
    }

    if (block.exit == Exit::Branch) {
      const Mask taken =
          (read_predicate(block.condition, registers, uniforms) ^ block.negate) & path.lanes;
      if (!taken) {
        path.block = block.next;
      } else if (taken == path.lanes) {
        path.block = block.target;
      } else {
        part(path, block);
        // Lanes that go straight to the join wait there, and the others carry on.
        const bool jumps = block.next == block.rejoin;
        Path others = path;
        others.block = jumps ? block.next : block.target;
        others.lanes = jumps ? path.lanes & ~taken : taken;
        path.block = jumps ? block.target : block.next;
        path.lanes &= ~others.lanes;
        if (others.block == block.rejoin) {
          path.join->arrived |= others.lanes;
        } else {
          park(others);
        }
      }
    } else if (block.exit == Exit::Jump) {
      path.block = block.next;
    } else if (block.exit == Exit::Sync || block.exit == Exit::Arrive) {
      if (block.operand != kNone && operand(path, block.operand, first(active)) >= kBarriers) {
        return fail(Trouble::BadBarrier, path, first(active),
                    operand(path, block.operand, first(active)));
      }
      return suspend(Wait::Barrier);
    } else {
      switch (block.exit) {
        case Exit::Retire:
          retire(path);
          return true;
        case Exit::Meet:
          if (!has_all_members(path, block)) return suspend(Wait::Collective);
          if (UNLIKELY(worker.observer)) worker.observer->collective(id(), path.lanes);
          run_steps(code + block.table, registers, uniforms, path.lanes, this);
          path.block = block.next;
          break;
        case Exit::Switch:
        case Exit::Call:
          settle(path);
          if (!(block.exit == Exit::Call ? call(path, block) : switch_lanes(path, block))) {
            return false;
          }
          path = paths_[--path_count_];
          break;
        case Exit::Return:
          return_from(path);
          continue;
        case Exit::Sleep:
          pause = std::max(pause, Wait::Turn);
          path.block = block.next;
          break;
        default:
          return fail(Trouble::Stopped, path, first(path.lanes), 0);
      }
    }

    // Every loop has a step backwards, so this is the one place to give others their turn.
    if (path.block <= here && UNLIKELY(--fuel_ <= 0 || pause != Wait::None)) {
      if (fuel_ > 0) return suspend(std::exchange(pause, Wait::None));
      fuel_ = kIterationsPerTurn;
      worker.round.ran_long = true;
      path.turns += path.turns < kTurnsUntilSpin;
      return suspend(path.turns == kTurnsUntilSpin ? Wait::Spin : Wait::Turn);
    }
  }
}

// Books the instructions that a path has issued since it last changed.
void Warp::settle(const Path& path) {
  if (path.join) {
    path.join->issued += worker->issued - settled_;
    path.join->busy += (worker->issued - settled_) * count(path.lanes);
  }
  settled_ = worker->issued;
}

// The path's lanes are about to go different ways: gives them a join.
void Warp::part(Path& path, const Block& block) {
  settle(path);
  worker->tally.blocks[path.block].divergences += 1;
  Join* const parent = path.join;
  if (parent && parent->block == block.rejoin && parent->frame == path.frame) return;

  auto free = std::find_if(joins_.begin(), joins_.end(), [](Join& join) { return !join.expected; });
  path.join = free == joins_.end() ? &joins_.emplace_back() : &*free;
  const Word depth = parent ? parent->depth + 1 : 0;
  *path.join = {block.rejoin,
                path.frame,
                parent,
                depth,
                path.lanes,
                0,
                path.block,
                Word(count(path.lanes)),
                0,
                0};
}

// True if the path came last, and now goes on with all the lanes.
bool Warp::arrive(Path& path) {
  settle(path);
  Join& join = *path.join;
  join.arrived |= path.lanes;
  if (join.arrived != join.expected) return false;
  path = {join.block, join.arrived, join.frame, join.parent};
  close(join);
  return true;
}

void Warp::close(Join& join) {
  worker->tally.blocks[join.branch].idle_lanes += join.issued * join.width - join.busy;
  if (join.parent) {
    join.parent->issued += join.issued;
    join.parent->busy += join.issued * join.width;
  }
  join.expected = join.arrived = 0;
}

void Warp::retire(const Path& path) {
  settle(path);
  live &= ~path.lanes;
  for (Join* join = path.join; join; join = join->parent) {
    join->expected &= ~path.lanes;
    if (join->arrived != join->expected) continue;
    if (join->arrived) park({join->block, join->arrived, join->frame, join->parent});
    close(*join);
  }
  for (Frame* frame = path.frame; frame->caller; frame = frame->caller) leave(*frame, path.lanes);
}

// No path can move, perhaps for want of the lanes that wait at a join: those go on alone.
bool Warp::release_a_join() {
  Join* innermost = nullptr;
  for (Join& join : joins_) {
    if (join.arrived && (!innermost || join.depth > innermost->depth)) innermost = &join;
  }
  if (!innermost) return false;
  park({innermost->block, innermost->arrived, innermost->frame, innermost->parent});
  innermost->expected &= ~std::exchange(innermost->arrived, 0);
  return true;
}

// Parks a path for each target of a `brx`.
bool Warp::switch_lanes(Path path, const Block& block) {
  const Word* const table = &worker->program.tables[block.table];
  Word targets[kLanes];
  for (int lane : Each{path.lanes}) {
    const Word entry = operand(path, block.operand, lane);
    if (entry >= table[0]) return fail(Trouble::BadTarget, path, lane, entry);
    targets[lane] = table[1 + entry];
  }
  return split(path, block, targets, [&](Path part, Word target) {
    part.block = target;
    park(part);
    return true;
  });
}

bool Warp::fail(Trouble trouble, const Path& path, int lane, uint64_t value) {
  worker->launch.fail({{trouble, path.block, thread_block->number, index * kLanes + lane, value}});
  return false;
}

}  // namespace warplens
