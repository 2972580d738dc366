#include "capture.hpp"

#include <utility>

#include "worker.hpp"

namespace warplens {
namespace {

constexpr uint64_t kReportedAtOnce = 16 << 10;

}  // namespace

Capture::Capture(std::vector<Run> runs, Word workers, Sample sample, uint64_t most_bytes)
    : runs_(std::move(runs)), sample_(sample), most_bytes_(most_bytes), desks_(workers) {}

template <class Write>
void Capture::record(const Warp& state, Write write) {
  const WarpId warp = state.id();
  Desk& desk = desks_[warp.worker];
  if (UNLIKELY(is_full())) {
    if (desk.latest_number) desk = {};
    return;
  }
  if (desk.latest_number != warp.thread_block) {
    const bool is_taken = warp.thread_block % sample_.period < sample_.taken;
    desk.latest_number = warp.thread_block;
    desk.latest = is_taken ? &desk.open[warp.thread_block] : nullptr;
  }
  if (!desk.latest) return;
  const size_t before = desk.latest->size();
  write(*desk.latest);
  desk.unreported_bytes += desk.latest->size() - before;
  if (desk.unreported_bytes > kReportedAtOnce) bytes_ += std::exchange(desk.unreported_bytes, 0);
}

void Capture::block(const Warp& warp, Mask lanes, Word block) {
  if (const Run run = runs_[block]; run.length) {
    record(warp, [&](auto& encoder) { encoder.run(warp.index, run.pc, run.length, lanes); });
  }
}

void Capture::access(const Warp& warp, const Access& access) {
  const Site& site = warp.worker->program.sites[access.site];
  if (site.row == kNone || Word(access.space) >= stream::kSpaces) return;
  record(warp, [&](auto& encoder) {
    Addresses within = addresses_of(access.shape, access.origin);
    if (access.space != Space::Global) {
      for (Address& address : within) address %= kWindowSize;
    }
    encoder.access(warp.index, site.pc, stream::Space(access.space), access.shape.lanes,
                   within.data());
  });
}

void Capture::barrier(const Warp& warp, const Arrival& arrival) {
  if (arrival.is_injected) return;
  record(warp, [&](auto& encoder) {
    encoder.barrier(warp.index, arrival.barrier, arrival.warps(), arrival.waits);
  });
}

void Capture::finished(const Warp& last) {
  const WarpId warp = last.id();
  Desk& desk = desks_[warp.worker];
  if (auto block = desk.open.extract(warp.thread_block)) {
    desk.finished.push_back(block.mapped().finish(warp.thread_block));
    desk.unreported_bytes += desk.finished.back().size() - block.mapped().size();
    desk.latest = nullptr;
  }
}

size_t Capture::size() const {
  size_t size = 0;
  for (const Desk& desk : desks_) {
    for (const std::string& block : desk.finished) size += block.size();
  }
  return size;
}

void Capture::move_to(char* stream) {
  for (Desk& desk : desks_) {
    for (; !desk.finished.empty(); desk.finished.pop_front()) {
      stream = std::copy(desk.finished.front().begin(), desk.finished.front().end(), stream);
    }
  }
}

}  // namespace warplens
