// Times from CUPTI's activity API.
#pragma once

#include <cstdint>
#include <string>

namespace warplens::gpu::activity {

// Comes once, after `cuInit` and before any context. Returns why there will be no times, if so.
std::string start();

// The process is about to end.
void flush();

// While one lives, its thread calls the driver for warplens. Neither those calls nor the work that
// they ask for belong in the program's timeline.
class Disowned {
 public:
  Disowned();
  ~Disowned();

 private:
  std::uint64_t begin_ns_;
};

}  // namespace warplens::gpu::activity
