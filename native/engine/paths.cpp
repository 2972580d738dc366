// Running a warp: control flow, divergence and rejoining.
#include <algorithm>

#include "worker.hpp"

namespace warplens {
namespace {

constexpr int kIterationsPerTurn = 4096;
// A loop that runs this many whole turns counts as spinning, whatever it reads.
constexpr Word kTurnsUntilSpin = 4096;
constexpr Word kWeightOfScanning = 256;

Address host_address(const char* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace

Warp::Warp(Worker& worker, ThreadBlock& block, Word index)
    : index(index),
      worker(&worker),
      shapes(worker.shapes.data()),
      reaches(worker.reaches.data()),
      thread_block(&block),
      polls(worker.program.polls),
      code_(worker.program.code),
      blocks_(worker.program.blocks.data()),
      local_(worker.plan.stack_stride() * kLanes),
      kernel_frame_{Bytes(worker.program.functions[0].register_bytes), 0} {
  counts = worker.tally.blocks.data();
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

WarpId Warp::id() const { return {thread_block->number, index, worker->index}; }

char* Warp::local(int lane) const { return local_.get() + lane * worker->plan.stack_stride(); }

char* Warp::host_pointer(const Region& region, Address address, int lane) const {
  if (region.space == Space::Local) return local(lane) + (address - kLocalWindow);
  return reinterpret_cast<char*>(address + region.bias + bias[Word(region.space)]);
}

void Warp::start() {
  live = threads_;
  blocked = false;
  running_ = {worker->program.functions[0].entry, live, &kernel_frame_, nullptr};
  std::fill(polls.begin(), polls.end(), Poll{});
}

bool Warp::take_turn() {
  fuel = probe_fuel = kIterationsPerTurn;
  pause_ = Wait::None;
  if (running_.wait == Wait::Barrier) resume(running_);
  for (int i = 0; i < path_count_; ++i) {
    if (paths_[i].wait == Wait::Turn || paths_[i].wait == Wait::Spin) paths_[i].wait = Wait::None;
  }
  while (running_.lanes || choose_path()) {
    if (!follow()) return false;
    if (running_.wait == Wait::Barrier) return true;
    running_.lanes = 0;
    if (!live) {
      worker->round.progressed = true;
      thread_block->warp_exited();
      if (UNLIKELY(worker->observer) && !thread_block->live_warps)
        worker->observer->finished(*this);
      break;
    }
  }
  return true;
}

// False if no path can go on in this turn.
bool Warp::choose_path() {
  for (;;) {
    unsigned waits = 0;
    for (int i = path_count_ - 1; i >= 0; --i) {
      if (paths_[i].wait == Wait::None) {
        running_ = paths_[i];
        for (--path_count_; i < path_count_; ++i) paths_[i] = paths_[i + 1];
        return true;
      }
      waits |= 1 << int(paths_[i].wait);
    }
    auto some = [&](Wait wait) { return waits >> int(wait) & 1; };
    if (waits == 1 << int(Wait::Barrier) && arrive_at_barrier(paths_, path_count_)) return false;
    if (some(Wait::Collective) && release_collectives()) continue;
    if (some(Wait::Turn)) return false;
    if (release_a_join()) continue;
    blocked = !some(Wait::Spin);
    return false;
  }
}

// Runs a path until it ends or waits.
bool Warp::follow() {
  Path& path = running_;
  char* const uniforms = thread_block->uniforms;
  auto suspend = [&](Wait wait) {
    settle(path);
    park({path.block, path.lanes, path.frame, path.join, wait, path.turns});
    return true;
  };

  for (;;) {
    join_at = path.join && path.join->frame == path.frame ? path.join->block : kNone;
    if (path.block == join_at) {
      if (!arrive(path)) return true;
      continue;
    }
    active = path.lanes;
    if (UNLIKELY(worker->observer)) worker->observer->block(*this, path.lanes, path.block);
    char* const registers = path.frame->registers;
    const Word here = code_.run(blocks_[path.block].code, *this, registers, uniforms);
    if (UNLIKELY(here == kNone)) return false;
    if (here >= Code::kBefore) {
      path.block = here - Code::kBefore;
      if (path.block == join_at) continue;
      if (const Wait wait = refuel(path); wait != Wait::None) return suspend(wait);
      continue;
    }

    path.block = here;
    const Block& block = blocks_[here];
    if (block.is_plain_barrier() && path.lanes == live && !worker->observer) {
      settle(path);
      path.wait = Wait::Barrier;
      blocked = worker->round.synchronized = true;
      thread_block->arrive_plainly(*this);
      return true;
    }
    switch (block.exit) {
      case Exit::Sync:
      case Exit::Arrive:
        if (block.operand != kNone) {
          const Word barrier = operand(path, block.operand, first(active));
          if (barrier >= kBarriers) return fail(Trouble::BadBarrier, path, first(active), barrier);
        }
        if (path.lanes != live) return suspend(Wait::Barrier);
        settle(path);  // The whole warp is here, so the path can stay where it is.
        path.wait = Wait::Barrier;
        return arrive_at_barrier(&path, 1);
      case Exit::Retire:
        retire(path);
        return true;
      case Exit::Branch:
        branch(path, block);
        break;
      case Exit::Sleep:
        give_way(Wait::Turn);
        [[fallthrough]];
      case Exit::Jump:
        path.block = block.next;
        break;
      case Exit::Meet:
        if (!has_all_members(path, block)) return suspend(Wait::Collective);
        if (UNLIKELY(worker->observer)) announce_meeting(path);
        code_.run(block.table, *this, registers, uniforms);
        path.block = block.next;
        break;
      case Exit::Switch:
      case Exit::Call:
        settle(path);
        if (!(block.exit == Exit::Call ? call(path, block) : switch_lanes(path, block)))
          return false;
        path = paths_[--path_count_];
        break;
      case Exit::Return:
        return_from(path);
        continue;
      case Exit::Stop:
        return fail(Trouble::Stopped, path, first(path.lanes), 0);
    }
    if (path.block <= here && UNLIKELY(--(block.is_injected ? probe_fuel : fuel) <= 0)) {
      if (const Wait wait = refuel(path); wait != Wait::None) return suspend(wait);
    }
  }
}

// Why a path that is out of fuel must wait, if it must. The warp's other paths get a fresh supply.
Wait Warp::refuel(Path& path) {
  const bool is_programs_loop = fuel <= 0;
  probe_fuel = kIterationsPerTurn;
  if (!is_programs_loop) {
    std::this_thread::yield();  // the probe may be waiting for the host
    return worker->launch.stopped() ? Wait::Turn : Wait::None;
  }
  fuel = kIterationsPerTurn;
  Wait wait = std::exchange(pause_, Wait::None);
  if (wait == Wait::None) {
    worker->round.ran_long = true;
    path.turns =
        std::min(path.turns + (worker->round.scanned ? kWeightOfScanning : 1), kTurnsUntilSpin);
    if (path.turns < kTurnsUntilSpin) return Wait::Turn;
    wait = Wait::Spin;
  }
  for (Join* join = path.join; join; join = join->parent) join->has_spun = true;
  return wait;
}

void Warp::branch(Path& path, const Block& block) {
  const Mask holds = read_predicate(block.condition, path.frame->registers, thread_block->uniforms);
  const Mask taken = (holds ^ block.negate) & path.lanes;
  if (!taken || taken == path.lanes) {
    path.block = taken ? block.target : block.next;
    return;
  }
  part(path, block);
  // Lanes that go straight to the join wait there, and the others carry on.
  const bool jumps = block.next == block.rejoin;
  const Mask others = jumps ? path.lanes & ~taken : taken;
  if (jumps || block.target == block.rejoin) {
    path.join->arrived |= others;
  } else {
    park({block.target, others, path.frame, path.join});
  }
  path.block = jumps ? block.target : block.next;
  path.lanes &= ~others;
}

// Books the instructions that a path has issued since it last changed.
void Warp::settle(const Path& path) {
  if (path.join) {
    path.join->issued += issued;
    path.join->busy += issued * count(path.lanes);
  }
  worker->issued += std::exchange(issued, 0);
}

// The path's lanes are about to go different ways: gives them a join.
void Warp::part(Path& path, const Block& block) {
  settle(path);
  worker->tally.blocks[path.block].divergences += 1;
  Join* const parent = path.join;
  if (parent && parent->block == block.rejoin && parent->frame == path.frame) return;

  if (idle_joins_.empty()) idle_joins_.push_back(&joins_.emplace_back());
  path.join = idle_joins_.back();
  idle_joins_.pop_back();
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
                0,
                false};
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
  if (!join.has_spun) {
    worker->tally.blocks[join.branch].idle_lanes += join.issued * join.width - join.busy;
  }
  if (join.parent) {
    join.parent->issued += join.issued;
    join.parent->busy += join.issued * join.width;
  }
  join.arrived = 0;
  idle_joins_.push_back(&join);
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
