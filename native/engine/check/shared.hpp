// What is known of one block's shared memory.
#pragma once

#include "history.hpp"
#include "order.hpp"

namespace warplens::check {

class SharedMemory {
 public:
  struct Line {
    History history;
    ByteMask initialised = 0;
    Time settled = 0;  // the block's, when it was last looked at
  };

  Pool& pool;

  SharedMemory(const Order& order, Pool& pool, Word bytes)
      : pool(pool), order_(order), lines_(bytes / kLineBytes + 1) {}

  void start() { started_ = order_.settled; }
  bool holds(Address line) const { return (line - kSharedWindow) / kLineBytes < lines_.size(); }

  // A barrier makes all before it harmless, so a line forgets that when it is next needed.
  Line& at(Address address) {
    Line& line = lines_[(address - kSharedWindow) / kLineBytes];
    if (line.settled != order_.settled) {
      if (line.settled < started_) line.initialised = 0;
      line.history.restart(order_.block, line.settled = order_.settled);
    }
    return line;
  }

 private:
  const Order& order_;
  std::vector<Line> lines_;
  Time started_ = 0;
};

}  // namespace warplens::check
