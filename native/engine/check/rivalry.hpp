// Compares one piece of an access with the history of its line.
#pragma once

#include "../observer.hpp"
#include "reports.hpp"
#include "roles.hpp"

namespace warplens::check {

class Rivalry {
 public:
  // `values` are null unless the access is a store.
  Rivalry(const Warp& warp, const Order& order, const std::vector<Role>& roles, Reports& reports,
          const Record& access, Address line, const Values* values)
      : warp_(warp),
        order_(order),
        roles_(roles),
        reports_(reports),
        access_(access),
        pattern_(roles[access.site].pattern),
        line_(line),
        values_(values) {}

  void examine(const History& history);

 private:
  // Some lanes of the access, and where they meet an earlier one that nothing orders before them.
  struct Clash {
    ByteMask bytes;
    Mask lanes, other_lanes;
  };

  bool is_plainly_ordered(const Record& earlier) const;
  Clash clash(const Record& earlier, const Order::Group& group) const;
  void report(const Record& earlier, const Order::Group& group, Clash clash, Hazard hazard);
  Hazard explain(const Record& earlier, const Order::Group& group, Mask other_lanes) const;
  ByteMask changed() const;

  const Warp& warp_;
  const Order& order_;
  const std::vector<Role>& roles_;
  Reports& reports_;
  const Record& access_;
  const Word pattern_;
  const Address line_;
  const Values* const values_;
};

// Lanes of one store that have the same address.
void examine_lanes(const Warp& warp, const Access& access, Reports& reports);

}  // namespace warplens::check
