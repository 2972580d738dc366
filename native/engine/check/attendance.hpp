// Notes who is missing from a block's barriers and collectives. Whether a thread has skipped one or
// has only exited before it depends on the kernel's control flow, which Python looks at.
#pragma once

#include "reports.hpp"
#include "roles.hpp"

namespace warplens::check {

class Attendance {
 public:
  void start(const ThreadBlock& block);

  void note_access(Word warp, Mask lanes, Word site) {
    auto& sites = last_sites_[warp];
    for (int lane = 0; lane < kLanes; ++lane) {
      sites[lane] = lanes & kLaneBits[lane] ? site : sites[lane];
    }
  }

  // These two are for barriers that wait for all threads.
  void arrive(const Warp& warp, const Arrival& arrival, Reports& reports);
  void open(const ThreadBlock& block, Word barrier, Reports& reports);

  // `lanes` have this mask of members.
  void meet(const Warp& warp, const Meeting& meeting, Mask lanes, Mask members, Exchange exchange,
            Reports& reports) const;

 private:
  void report_exited(Party waiting, Word warp, Mask exited, Mask members, Reports& reports) const;

  std::vector<std::array<Word, kLanes>> last_sites_;
  std::vector<Mask> present_;  // at the last barrier
  std::optional<Party> first_[kBarriers];
};

}  // namespace warplens::check
