// A block's asynchronous copies, and its mbarriers. The engine completes a copy at once, but its
// record in shared memory stays in flight until a thread has waited for it.
#pragma once

#include <deque>

#include "history.hpp"
#include "roles.hpp"

namespace warplens::check {

class SharedMemory;

// Each thread waits for each of these apart.
enum Pipe { kSmallCopies, kBulkReads, kBulkWrites, kPipes };

class Copies {
 public:
  Copies(Order& order, SharedMemory& memory) : order_(order), memory_(memory) {}

  void start(Word warp_count);
  void issue(Word warp, Pipe pipe, Address line, Mask lanes, Time ticket);
  void commit(Word warp, Mask lanes, Pipe pipe);
  void wait(Word warp, Mask lanes, Pipe pipe, Word groups_left);

  // An operation on the mbarrier at an address, which holds `state` before it.
  void operate(Word warp, Mask lanes, Part part, Address address, uint64_t state);

 private:
  struct Flight {
    Address line;
    Time ticket;
    Word warp;
    Mask lanes;
  };
  struct Commit {
    Time time;
    Mask lanes;
  };
  struct Queue {
    std::vector<Flight> flights;
    std::deque<Commit> commits;
  };
  struct Barrier {
    Word tracker;
    int parity = 0;  // as last seen, or -1 if a phase has certainly ended since
    View arrived, completed;
    std::vector<Flight> tracked, due;  // of this phase, and of those before
  };

  Queue& queue(Word warp, Pipe pipe);
  std::vector<Flight> take(Queue& queue, Mask lanes, Time until);
  void land(const std::vector<Flight>& flights, Word tracker);

  Order& order_;
  SharedMemory& memory_;
  std::vector<Queue> queues_;
  std::unordered_map<Address, Barrier> barriers_;
  Word warp_count_ = 0, trackers_ = 0;
};

}  // namespace warplens::check
