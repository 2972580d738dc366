// A warp: its lanes, split into paths by divergence, and the joins where they meet again.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "observer.hpp"
#include "program.hpp"
#include "regions.hpp"
#include "tally.hpp"

namespace warplens {

struct Reach;
struct ThreadBlock;
class Worker;

struct WarpId {
  uint64_t thread_block;
  Word warp;
  Word worker;
};

// Zeroed and aligned to a cache line. Pages that are never touched cost nothing.
class Bytes {
 public:
  explicit Bytes(size_t size) : storage_(static_cast<char*>(std::calloc(size + 63, 1)), std::free) {
    if (!storage_) throw std::bad_alloc();
  }
  char* get() const { return storage_.get() + -reinterpret_cast<uintptr_t>(storage_.get()) % 64; }

 private:
  std::unique_ptr<char, void (*)(void*)> storage_;
};

// One call of a function, by the lanes that made it together.
struct Frame {
  Bytes storage;
  Word function;
  char* const registers = storage.get();
  Mask lanes = 0;  // those that have not yet returned
  Frame* caller = nullptr;
  const Block* call = nullptr;
};

// Where the lanes that a branch parted wait for each other.
struct Join {
  Word block;
  Frame* frame;
  Join* parent;
  Word depth;
  Mask expected, arrived;
  // To charge the branch for idle lanes: the lanes that reached it, the instructions issued since,
  // and how many lanes those used.
  Word branch, width;
  uint64_t issued, busy;
  bool has_spun;  // then idleness says more about this scheduler than about the program
};

enum class Wait : Word {
  None,
  Turn,  // it has run long, or sleeps
  Spin,  // it keeps reading the same thing
  Barrier,
  Collective,
};

// Lanes that run together.
struct Path {
  Word block;  // at a barrier or a collective, the block that ends in it
  Mask lanes;
  Frame* frame;
  Join* join;
  Wait wait = Wait::None;
  Word turns = 0;  // used up in a row
};

// What each lane last saw at an access that a loop may be waiting on.
struct Poll {
  Word addresses[kLanes], values[kLanes];  // hashes
  uint8_t repeats[kLanes];
};

// The part of a warp that machine code reaches into.
struct Running {
  Mask live = 0;  // first, where handlers look for it
  Mask active = 0;
  Word join_at = kNone;  // the block in front of which to stop
  int32_t fuel = 0;      // iterations of loops left in this turn
  int32_t probe_fuel = 0;
  uint64_t issued = 0;  // instructions since the path last changed
  BlockCounts* counts = nullptr;
};

struct Warp : Running {
  bool blocked = false;  // all its lanes wait for other warps, or for nothing that will come
  Word index;
  Worker* worker;
  Shape* shapes;  // these two are the worker's, one step closer
  Reach* reaches;
  ThreadBlock* thread_block;
  Address bias[Word(Space::Generic)] = {};  // where the windows of this warp's memories lie
  Word polled_site = kNone;
  Word votes_for = 0, votes_against = 0;  // at the last barrier
  alignas(32) Word thread_index[3][kLanes];
  std::vector<Poll> polls;

  Warp(Worker& worker, ThreadBlock& thread_block, Word index);
  WarpId id() const;
  char* local(int lane) const;
  char* host_pointer(const Region& region, Address address, int lane) const;

  // Makes the running path stop at the end of its loop's iteration.
  void give_way(Wait why) {
    pause_ = std::max(pause_, why);
    fuel = probe_fuel = 0;
  }

  // paths.cpp
  void start();
  bool take_turn();  // false if the launch has faulted

  // synchronize.cpp
  void leave_barrier();
  void report_deadlock(std::vector<Fault>& faults) const;

 private:
  // paths.cpp
  bool choose_path();
  bool follow();
  void branch(Path& path, const Block& block);
  Wait refuel(Path& path);
  void park(const Path& path) { paths_[path_count_++] = path; }
  void settle(const Path& path);
  void part(Path& path, const Block& block);
  bool arrive(Path& path);
  void close(Join& join);
  void retire(const Path& path);
  bool release_a_join();
  bool switch_lanes(Path path, const Block& block);
  bool fail(Trouble trouble, const Path& path, int lane, uint64_t value);

  // calls.cpp
  Frame* new_frame(Word function, Mask lanes);
  void leave(Frame& frame, Mask lanes);
  bool call(Path path, const Block& block);
  bool enter(Path path, const Block& block, Word function);
  bool serve(const Path& path, const Block& block, Word function);
  void return_from(Path& path);

  // synchronize.cpp
  bool has_all_members(const Path& path, const Block& block) const;
  bool release_collectives();
  bool arrive_at_barrier(const Path* paths, int count_of_paths);
  void resume(Path& path);
  void merge_paths();
  Word operand(const Path& path, Word operand, int lane) const;
  void announce_meeting(const Path& path) const;

  // Calls `go` with each group of lanes that share a target.
  template <class Go>
  bool split(Path path, const Block& block, const Word* targets, Go go) {
    for (Mask rest = path.lanes; rest;) {
      const Word target = targets[first(rest)];
      Mask alike = 0;
      for (int lane : Each{rest}) alike |= Mask(targets[lane] == target) << lane;
      if (rest == path.lanes && alike != rest) part(path, block);
      Path group = path;
      group.lanes = alike;
      if (!go(group, target)) return false;
      rest &= ~alike;
    }
    return true;
  }

  Path running_{};  // no lanes if there is none
  int path_count_ = 0;
  Path paths_[kLanes];  // the others; the last goes first
  Mask threads_;
  Wait pause_ = Wait::None;
  const Code& code_;  // these two are the program's, as each turn begins by waiting for them
  const Block* const blocks_;
  Bytes local_;
  std::deque<Join> joins_;
  std::vector<Join*> idle_joins_;
  Frame kernel_frame_;
  std::deque<Frame> frames_;
  std::vector<std::vector<Frame*>> idle_frames_;  // by function
};

}  // namespace warplens
