#include "attendance.hpp"

#include "../worker.hpp"

namespace warplens::check {
namespace {

Party party(const Warp& warp, int lane, Word place) {
  return {place, Word(warp.thread_block->number), warp.index * kLanes + lane};
}

// As the PTX manual defines it for `shfl.sync`.
int source_of(int lane, Shuffle shuffle, Word operand, Word bounds) {
  const int offset = operand & 31, segment = bounds >> 8 & 31;
  const int lowest = lane & segment, bound = lowest | (bounds & 31 & ~segment);
  if (shuffle == Shuffle::Up) return lane - offset >= bound ? lane - offset : lane;
  const int source = shuffle == Shuffle::Down        ? lane + offset
                     : shuffle == Shuffle::Butterfly ? lane ^ offset
                                                     : lowest | (offset & ~segment);
  return source <= bound ? source : lane;
}

}  // namespace

void Attendance::start(const ThreadBlock& block) {
  last_sites_.resize(block.warps.size());
  for (auto& sites : last_sites_) sites.fill(kNone);
  present_.clear();
  for (auto& warp : block.warps) present_.push_back(warp->live);
  std::fill_n(first_, kBarriers, std::nullopt);
}

void Attendance::arrive(const Warp& warp, const Arrival& arrival, Reports& reports) {
  std::optional<Party>& leader = first_[arrival.barrier];
  for (const Arrival::Path& path : {arrival.path, arrival.other_path}) {
    if (!path.lanes) continue;
    const Party comer = party(warp, first(path.lanes), path.block);
    if (!leader) leader = comer;
    if (leader->place != path.block) reports.add(Hazard::Elsewhere, *leader, comer, 0, path.lanes);
  }
}

void Attendance::open(const ThreadBlock& block, Word barrier, Reports& reports) {
  const std::optional<Party> leader = std::exchange(first_[barrier], std::nullopt);
  if (!leader) return;
  for (auto& warp : block.warps) {
    if (const Mask exited = std::exchange(present_[warp->index], warp->live) & ~warp->live) {
      reports.begin_event();
      report_exited(*leader, warp->index, exited, 0, reports);
    }
  }
}

void Attendance::meet(const Warp& warp, const Meeting& meeting, Mask lanes, Mask members,
                      Exchange exchange, Reports& reports) const {
  if (const Mask strangers = lanes & ~members) {
    const Party stranger = party(warp, first(strangers), meeting.block);
    reports.add(Hazard::NoMember, stranger, stranger, members, strangers);
  }
  const Mask absent = members & ~warp.live;
  if (!absent) return;
  report_exited(party(warp, first(lanes), meeting.block), warp.index, absent, members, reports);
  if (exchange.shuffle == Shuffle::None) return;
  for (int lane : Each{lanes}) {
    const int source = source_of(lane, exchange.shuffle, meeting.operand(exchange.lane, lane),
                                 meeting.operand(exchange.bounds, lane));
    if (!(absent & only(source))) continue;
    reports.add(Hazard::AbsentSource, party(warp, lane, meeting.block), party(warp, source, kNone),
                members, only(lane));
  }
}

void Attendance::report_exited(Party waiting, Word warp, Mask exited, Mask members,
                               Reports& reports) const {
  const auto& sites = last_sites_[warp];
  while (exited) {
    const int leader = first(exited);
    Mask alike = 0;
    for (int lane : Each{exited}) alike |= Mask(sites[lane] == sites[leader]) << lane;
    exited &= ~alike;
    const Party gone{sites[leader], waiting.block, warp * kLanes + leader};
    reports.add(Hazard::Absent, waiting, gone, members, alike);
  }
}

}  // namespace warplens::check
