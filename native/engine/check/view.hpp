// What a thread is known to come after: a vector clock, for millions of threads.
//
// It is a Patricia tree by thread block, which never changes and so shares its nodes. Joining two
// views costs only as much as they differ.
#pragma once

#include <vector>

#include "../lanes.hpp"
#include "counted.hpp"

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

struct Node {
  Word prefix;  // a leaf's block, or the bits above `bit` that all below have in common
  Word bit;     // which chooses the child; 0 in a leaf
  Counted<Node> children[2];
  Time settled;
  std::vector<Fact> facts;  // by strand and the latest first, with each lane in one at most

  bool covers(Word key) const { return (key & -bit & ~bit) == prefix; }
};

class View {
 public:
  View() = default;
  // Of one block: all that its threads did before `settled`, and some more.
  View(Word block, Time settled, std::vector<Fact> facts);

  explicit operator bool() const { return bool(newest_); }
  bool operator==(const View& other) const {
    return newest_ == other.newest_ && rest_ == other.rest_;
  }
  View& operator|=(const View& other);

  // The lanes of a strand whose doings at that time are in view.
  Mask lanes(Word block, Strand strand, Time time) const;

 private:
  // One leaf stays outside the tree, as most joins concern only the block that is running.
  Counted<Node> newest_, rest_;
};

}  // namespace warplens::check
