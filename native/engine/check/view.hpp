// What a thread is known to come after: a vector clock, for millions of threads.
//
// It is a Patricia tree by thread block, which never changes and so shares its nodes. Joining two
// views costs only as much as they differ.
#pragma once

#include <memory>
#include <vector>

#include "../lanes.hpp"

namespace warplens::check {

// Each thread block has one clock, which ticks whenever any of its threads synchronises.
using Time = uint64_t;

// A warp's index, or past those, an mbarrier that stands for the copies that it tracks.
using Strand = Word;

// All that these lanes did before a time.
struct Fact {
  Strand strand;
  Mask lanes;
  Time before;

  bool operator==(const Fact& other) const {
    return strand == other.strand && lanes == other.lanes && before == other.before;
  }
};

class View {
 public:
  View() = default;
  // Of one block: all that its threads did before `settled`, and some more.
  View(Word block, Time settled, std::vector<Fact> facts);

  explicit operator bool() const { return bool(root_); }
  bool operator==(const View& other) const { return root_ == other.root_; }
  View& operator|=(const View& other);

  // The lanes of a strand whose doings at that time are in view.
  Mask lanes(Word block, Strand strand, Time time) const;

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace warplens::check
