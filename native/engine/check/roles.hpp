// What each access and meeting of a kernel means to the checker. warplens/engine/checking says.
#pragma once

#include "order.hpp"

namespace warplens::check {

enum class Part : Word {
  None,    // it is not the program's own, or cannot reach another thread's memory
  Plain,   //
  Matrix,  // the warp makes it as one
  Copy,    // the shared end of a `cp.async`
  BulkCopy,
  // The rest are of an mbarrier.
  Init,
  Arrive,
  Wait,
  Track,  // it is to wait for the thread's copies too
  TrackAndArrive,
  TrackBulk,
};

struct Role {
  Part part;
  Word kind;
  Acquiring acquiring;
  Word releases;
  Word passes_cache;
  Word pattern;  // a bit for each byte, from a lane's address, that is written or that matters
  // A load's elements, a bit each: those that the thread computes with, and those that it only
  // stores again. The latter may be a structure's padding, unless all around them is unwritten too.
  Word element_bytes, used, copied;
  int32_t around_begin, around_end;  // from a lane's address
  Word line;                         // a number that the sites of one source line share
};

enum class Shuffle : Word { None, Up, Down, Butterfly, Index };

// Of a block of code that ends in a collective.
struct Exchange {
  Shuffle shuffle;
  Word lane, bounds;  // its operands
};

}  // namespace warplens::check
