// An observer that finds races, reads of unwritten memory, and barriers that threads skip.
// It needs the order of all accesses to a flag, so its launch has one worker.
#pragma once

#include "attendance.hpp"
#include "copies.hpp"
#include "shared.hpp"
#include "written.hpp"

namespace warplens::check {

class Checker : public Observer {
 public:
  Reports reports;

  // `hands_over` is whether the kernel orders threads by more than whole barriers and collectives.
  Checker(std::vector<Role> roles, std::vector<Exchange> exchanges, Written& written,
          bool hands_over);
  Checker(const Checker&) = delete;

  void started(const ThreadBlock&, Word shared_bytes) override;
  void access(const Warp&, const Access&) override;
  void range(const Warp&, int lane, Word site, Space, Address, Word size) override;
  void fence(const Warp&, Mask, Word ordering, Word scope) override;
  void barrier(const Warp&, const Arrival&) override;
  void opened(const ThreadBlock&, Word barrier, Mask waiting_warps) override;
  void collective(const Warp&, const Meeting&) override;
  void grouped(const Warp&, Mask, const Grouping&) override;

  // For memory that `malloc` is about to give out again.
  void forget(Address address, uint64_t size);

 private:
  struct Resident {
    Order order;
    SharedMemory memory;
    Copies copies{order, memory};
    Attendance attendance;
    Mask has_arrivals = 0;  // of the program's own, by barrier

    Resident(Pool& pool, Word shared_bytes) : memory(order, pool, shared_bytes) {}
  };

  Resident& resident(const ThreadBlock* block) {
    if (UNLIKELY(block != latest_block_)) latest_ = residents_[latest_block_ = block].get();
    return *latest_;
  }
  template <bool kIsShared>
  void examine(const Warp& warp, Resident& block, Word site,
               const std::vector<Footprint::Part>& parts, Address first_line, const Values* values);
  void report_unwritten(Resident& block, const Record& record, Address line, ByteMask missing);
  bool is_partly_written(Resident& block, Address begin, Address end);
  void use_flags(const Warp& warp, Resident& block, const Access& access, bool has_written);
  void operate_barriers(const Warp& warp, Resident& block, const Access& access, Part part);

  const std::vector<Role> roles_;
  const std::vector<Exchange> exchanges_;
  Written& written_;
  const Thinning global_thinning_, shared_thinning_;
  std::vector<Footprints> footprints_;  // by site
  Pool pool_;
  Histories histories_;
  Flags flags_;
  std::vector<Address> words_;  // this and the next are scratch
  std::vector<History*> found_;
  std::unordered_map<const ThreadBlock*, std::unique_ptr<Resident>> residents_;
  const ThreadBlock* latest_block_ = nullptr;
  Resident* latest_ = nullptr;
};

}  // namespace warplens::check
