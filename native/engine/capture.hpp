// An observer that writes a launch's stream.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "observer.hpp"
#include "stream.hpp"

namespace warplens {

class Capture : public Observer {
 public:
  // The program's own instructions in a segment.
  struct Run {
    Word pc, length;
  };
  // Of every `period` thread blocks, the first `taken` are recorded.
  struct Sample {
    uint64_t period, taken;
  };

  Capture(std::vector<Run> runs, Word workers, Sample sample, uint64_t most_bytes);

  void block(const Warp&, Mask, Word block) override;
  void access(const Warp&, const Access&) override;
  void barrier(const Warp&, const Arrival&) override;
  void finished(const Warp&) override;

  // These are for when the launch has ended.
  bool overflowed() const { return is_full() || size() > most_bytes_; }
  size_t size() const;
  void move_to(char* stream);

 private:
  // What one worker has recorded.
  struct alignas(64) Desk {
    std::unordered_map<uint64_t, stream::BlockEncoder> open;
    std::deque<std::string> finished;
    std::optional<uint64_t> latest_number;
    stream::BlockEncoder* latest = nullptr;
    uint64_t unreported_bytes = 0;
  };

  bool is_full() const { return bytes_.load(std::memory_order_relaxed) > most_bytes_; }
  template <class Write>
  void record(const Warp& warp, Write write);

  const std::vector<Run> runs_;
  const Sample sample_;
  const uint64_t most_bytes_;
  std::vector<Desk> desks_;
  std::atomic<uint64_t> bytes_{0};
};

}  // namespace warplens
