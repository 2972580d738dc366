// Happens-before within one thread block, and what its threads have learned of other blocks.
//
// Nearly all synchronisation is by whole blocks or warps, and that only moves a time. Views are for
// the rest. Lanes that fence, acquire or release in one instruction do so for each other too.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "../thread_block.hpp"
#include "view.hpp"

namespace warplens::check {

enum Scope { kBlock, kDevice };

enum class Acquiring : Word {
  Never,
  AtFence,
  // As `atomicInc` and a volatile flag do on a GPU: at a fence or a barrier too, and at once for
  // accesses that pass the cache by.
  Loosely,
  AtOnce,
};

struct Knowledge {
  View seen;
  View fenced[2];    // by scope: what a write to a flag would hand over
  View awaiting[2];  // by scope: what flags have handed over, and the next fence will show
  View glimpsed;     // the part of that which was acquired loosely

  Knowledge& operator|=(const Knowledge& other);
  bool operator==(const Knowledge& other) const;
};

// What has been handed over through each word.
using Flags = std::unordered_map<Address, View>;

class Order {
 public:
  struct Group {
    Mask lanes;
    Knowledge knows;
  };
  struct OfWarp {
    Time settled = 0;  // all its lanes come after all that they did before this
    std::vector<Group> groups;
  };

  Word block = 0;
  Time now = 0;
  Time settled = 0;  // all threads come after all that they did before this
  std::vector<OfWarp> warps;

  void start(Word block, Word warp_count);
  Time tick() { return ++now; }

  void meet(Word warp, Mask lanes);
  void meet_all(Word warp);
  void arrive(Word warp, Word barrier);  // without waiting
  void open(Word barrier, Mask waiting_warps, bool all_wait);
  void fence(Word warp, Mask lanes, Scope scope, bool acquires, bool releases);

  // All that these lanes have done or come after.
  View past(Word warp, Mask lanes);
  void learn(Word warp, Mask lanes, const View& view);

  // `device_flags` is null if the access does not reach other blocks.
  void hand_over(Word warp, Mask lanes, const std::vector<Address>& words, bool releases,
                 Flags* device_flags);
  void take_over(Word warp, Mask lanes, const std::vector<Address>& words, Acquiring acquiring,
                 const Flags* device_flags);

  // Until then, flags can be passed by.
  bool has_views() const { return has_views_; }

 private:
  Knowledge pooled(Word warp, Mask lanes) const;
  View own(Word warp, Mask lanes, Time before) const;
  template <class Change>
  void update(Word warp, Mask lanes, Change change);

  Flags flags_;
  Knowledge arrived_[kBarriers];
  bool has_views_ = false;
};

}  // namespace warplens::check
