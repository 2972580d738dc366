// What the checker has found: one report for each hazard and pair of places.
#pragma once

#include <map>
#include <tuple>

#include "history.hpp"

namespace warplens::check {

enum class Hazard : Word {
  // Both places are sites, and the other's access came first.
  Race,
  SameValue,
  InFlight,   // the other's is an asynchronous copy that has not been awaited
  NoAcquire,  // a flag came between them, but no fence after it
  Narrow,     // both are atomic, but one only within its block
  // The place is a site, and there is no other.
  Unwritten,
  // The place is a block of code that ends in a barrier or a collective.
  Absent,        // the other thread has exited, and its place is that of its last access, if any
  Elsewhere,     // the other thread waits at another barrier
  AbsentSource,  // a shuffle reads from a member that is not there
  NoMember,      // the thread is not in its own mask
};

struct Party {
  Word place;
  Word block;
  Word thread;
};

struct Report {
  Hazard hazard;
  Party party, other;
  Address address;     // or a member mask
  uint64_t count = 0;  // of lanes
  // So that a lane counts once, however many others it meets.
  uint64_t event = 0;
  Mask counted = 0;
};

class Reports {
 public:
  void begin_event() { ++event_; }

  void add(Hazard hazard, Party party, Party other, Address address, Mask lanes) {
    const Distance distance = party.block != other.block                       ? kSameGrid
                              : party.thread / kLanes != other.thread / kLanes ? kSameBlock
                                                                               : kSameWarp;
    const Key key{hazard, party.place, other.place, distance};
    Report& report = all_.try_emplace(key, Report{hazard, party, other, address}).first->second;
    if (std::exchange(report.event, event_) != event_) report.counted = 0;
    report.count += count(lanes & ~report.counted);
    report.counted |= lanes;
  }

  std::vector<Report> list() const {
    std::vector<Report> reports;
    for (auto& entry : all_) reports.push_back(entry.second);
    return reports;
  }

 private:
  using Key = std::tuple<Hazard, Word, Word, Distance>;
  std::map<Key, Report> all_;
  uint64_t event_ = 1;
};

}  // namespace warplens::check
