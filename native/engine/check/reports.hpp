// What the checker has found: one report for each hazard and pair of places.
#pragma once

#include <map>
#include <tuple>

#include "history.hpp"
#include "roles.hpp"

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
  uint64_t count = 0;  // of lanes, but for those that a report of the same lines has counted
};

class Reports {
 public:
  explicit Reports(const std::vector<Role>& roles) {
    for (const Role& role : roles) lines_.push_back(role.line);
  }

  // A lane counts once in an event, however many accesses of a line it clashes with.
  void begin_event() { counted_.clear(); }

  void add(Hazard hazard, Party party, Party other, Address address, Mask lanes) {
    const Distance distance = party.block != other.block                       ? kSameGrid
                              : party.thread / kLanes != other.thread / kLanes ? kSameBlock
                                                                               : kSameWarp;
    const Key key{hazard, party.place, other.place, distance};
    Report& report = all_.try_emplace(key, Report{hazard, party, other, address}).first->second;
    const bool is_clash = hazard < Hazard::Unwritten;
    Mask& counted = counted_with(is_clash && hazard != Hazard::SameValue ? Hazard::Race : hazard,
                                 is_clash ? lines_[other.place] : other.place);
    report.count += count(lanes & ~counted);
    counted |= lanes;
  }

  std::vector<Report> list() const {
    std::vector<Report> reports;
    for (auto& entry : all_) reports.push_back(entry.second);
    return reports;
  }

 private:
  using Key = std::tuple<Hazard, Word, Word, Distance>;
  struct Tally {
    Hazard hazard;
    Word other;
    Mask lanes;
  };

  Mask& counted_with(Hazard hazard, Word other) {
    for (Tally& each : counted_) {
      if (each.hazard == hazard && each.other == other) return each.lanes;
    }
    return counted_.emplace_back(Tally{hazard, other, 0}).lanes;
  }

  std::vector<Word> lines_;  // by site
  std::map<Key, Report> all_;
  std::vector<Tally> counted_;
};

}  // namespace warplens::check
