// Where a warp's paths wait for each other: warp collectives and block barriers.
#include <algorithm>

#include "worker.hpp"

namespace warplens {
namespace {

// Lanes can meet at different instructions, even in different functions.
void share_exchange(const Path& from, const Path& to, Word bits) {
  const char* const source = from.frame->registers + exchange_register(bits);
  char* const target = to.frame->registers + exchange_register(bits);
  if (source == target) return;
  if (bits == 1) {
    Mask& votes = *reinterpret_cast<Mask*>(target);
    votes = (votes & ~from.lanes) | (*reinterpret_cast<const Mask*>(source) & from.lanes);
    return;
  }
  const Word size = bits / 8;
  for (int lane : Each{from.lanes}) std::memcpy(target + lane * size, source + lane * size, size);
}

}  // namespace

Word Warp::operand(const Path& path, Word operand, int lane) const {
  return read_lane<Word>(operand, lane, path.frame->registers, thread_block->uniforms);
}

void Warp::announce_meeting(const Path& path) const {
  worker->observer->collective(
      *this, {path.block, path.lanes, path.frame->registers, thread_block->uniforms});
}

bool Warp::has_all_members(const Path& path, const Block& block) const {
  if (path.lanes == live) return true;
  Mask members = 0;
  for (int lane : Each{path.lanes}) members |= operand(path, block.operand, lane);
  return !(members & live & ~path.lanes);
}

// Runs the collectives whose members have all come.
bool Warp::release_collectives() {
  const Program& program = worker->program;
  Mask members[kLanes], waiting = 0;
  for (int i = 0; i < path_count_; ++i) {
    const Path& path = paths_[i];
    if (path.wait != Wait::Collective) continue;
    waiting |= path.lanes;
    for (int lane : Each{path.lanes}) {
      members[lane] = (operand(path, program.blocks[path.block].operand, lane) | only(lane)) & live;
    }
  }
  Mask ready = 0;
  for (int lane : Each{waiting}) {
    bool agreed = !(members[lane] & ~waiting);
    for (int other : Each{members[lane] & waiting}) agreed &= members[other] == members[lane];
    ready |= Mask(agreed) << lane;
  }
  if (!ready) return false;

  Path* met[kLanes];
  int met_count = 0;
  for (int i = 0, parked = path_count_; i < parked; ++i) {
    if (!(paths_[i].lanes & ready)) continue;
    if (paths_[i].lanes & ~ready) {
      park(paths_[i]);
      paths_[path_count_ - 1].lanes &= ~ready;
      paths_[i].lanes &= ready;
    }
    met[met_count++] = &paths_[i];
  }
  std::for_each_n(met, met_count, [&](Path* path) {
    const Block& block = program.blocks[path->block];
    std::for_each_n(met, met_count,
                    [&](Path* other) { share_exchange(*other, *path, block.target); });
    active = path->lanes;
    if (worker->observer) announce_meeting(*path);
    program.code.run(block.table, *this, path->frame->registers, thread_block->uniforms);
    resume(*path);
  });
  merge_paths();
  return true;
}

// A warp arrives as one, when all its live lanes wait at the same barrier.
bool Warp::arrive_at_barrier(const Path* paths, int count_of_paths) {
  Arrival arrival{};
  Mask present = 0;
  for (const Path* path = paths; path < paths + count_of_paths; ++path) {
    const Block& block = worker->program.blocks[path->block];
    const int lane = first(path->lanes);
    const Word barrier = block.operand == kNone ? 0 : operand(*path, block.operand, lane);
    if (present && barrier != arrival.barrier) return false;
    const bool is_with_first = !present || path->block == arrival.path.block;
    Arrival::Path& noted = is_with_first ? arrival.path : arrival.other_path;
    noted = {path->block, noted.lanes | path->lanes};
    present |= path->lanes;
    arrival.barrier = barrier;
    arrival.threads = block.target == kNone ? 0 : operand(*path, block.target, lane);
    arrival.is_injected = block.is_injected;
    arrival.waits |= block.exit == Exit::Sync;
    if (UNLIKELY(block.condition != kNone)) {
      const Mask votes =
          read_predicate(block.condition, path->frame->registers, thread_block->uniforms) ^
          block.negate;
      arrival.votes_for += count(votes & path->lanes);
      arrival.votes_against += count(~votes & path->lanes);
    }
  }
  if (present != live) return false;
  if (UNLIKELY(worker->observer)) worker->observer->barrier(*this, arrival);
  blocked = worker->round.synchronized = true;
  thread_block->arrive(*this, arrival);
  return true;
}

void Warp::leave_barrier() {
  blocked = false;
  for (int i = 0; i < path_count_; ++i) resume(paths_[i]);
  if (UNLIKELY(path_count_ > 1)) merge_paths();
}

void Warp::resume(Path& path) {
  path.block = blocks_[path.block].next;
  path.wait = Wait::None;
  path.turns = 0;
}

// Lanes that came apart to the same place leave it together.
void Warp::merge_paths() {
  int kept = 0;
  for (int i = 0; i < path_count_; ++i) {
    const Path path = paths_[i];
    Path* const twin = std::find_if(paths_, paths_ + kept, [&](const Path& other) {
      return other.wait == Wait::None && path.wait == Wait::None && other.block == path.block &&
             other.frame == path.frame && other.join == path.join;
    });
    if (twin == paths_ + kept) {
      paths_[kept++] = path;
    } else {
      twin->lanes |= path.lanes;
    }
  }
  path_count_ = kept;
}

void Warp::report_deadlock(std::vector<Fault>& faults) const {
  for (int i = 0; i < path_count_ + bool(running_.lanes); ++i) {
    const Path& path = i < path_count_ ? paths_[i] : running_;
    const int lane = first(path.lanes);
    Fault wait{Trouble::Spin,         polled_site, thread_block->number,
               index * kLanes + lane, 0,           Word(count(path.lanes))};
    if (path.wait == Wait::Barrier || path.wait == Wait::Collective) {
      const Word awaited = worker->program.blocks[path.block].operand;
      wait.trouble = Trouble::Deadlock;
      wait.place = path.block;
      wait.value = awaited == kNone ? 0 : operand(path, awaited, lane);
    }
    if (wait.place != kNone) faults.push_back(wait);
  }
}

}  // namespace warplens
