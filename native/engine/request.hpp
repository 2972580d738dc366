// Checking and counting a warp's access to memory when its site's last verdict does not apply.
#pragma once

#include "worker.hpp"

namespace warplens {

class Request {
 public:
  Request(Warp& warp, Word shape, Word site, Address offset, const Values* values = nullptr);

  // For aligned lanes that all lie in one region: counts the request, and renews the verdict.
  bool admit_together();

  // For anything else: gives each active lane's place in the host, or returns false on a fault.
  // With `sizes`, each lane needs only so many bytes to be valid.
  bool admit_each(char* pointers[kLanes], const Word* sizes = nullptr);

 private:
  std::optional<Trouble> reach_for(Address at, Word size);
  void note(const Shape& part, Address at, Space space, Cost cost);

  Warp& warp_;
  Worker& worker_;
  Shape& shape_;
  const Word site_index_;
  const Site& site_;
  Reach& reach_;
  const Values* const values_;
  const Address offset_, address_;  // the latter is the first active lane's
};

}  // namespace warplens
