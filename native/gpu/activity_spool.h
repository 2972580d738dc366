// What a process leaves of its timeline. `formats/cupti/spool.py` reads it.
#pragma once

#include <cstdint>
#include <string_view>

namespace warplens::gpu::activity {

enum class Kind : std::uint32_t {
  Opened,
  Started,
  Ended,
  Dropped,
  Kernel,
  Copy,
  Fill,
  Call,
  Disowned,
  Wait,
  EventRecord,
  RangeBegin,
  RangeEnd,
};

struct Entry {
  Kind kind;
  std::uint32_t name = 0;
  std::uint64_t begin_ns = 0, end_ns = 0;
  std::uint64_t amount = 0;  // bytes, or dropped records
  std::uint64_t id = 0;      // of a range, an event or a graph's node
  std::uint32_t correlation = 0, thread = 0, device = 0, context = 0, stream = 0;
  std::uint32_t shape[6] = {}, registers = 0, static_shared_bytes = 0, dynamic_shared_bytes = 0;
  std::uint32_t copy_kind = 0, is_pageable = 0;
};
static_assert(sizeof(Entry) == 104);

// By CLOCK_MONOTONIC, which warplens and the program's other processes have too.
std::uint64_t now_ns();
std::uint32_t this_thread();

namespace spool {

struct Name {
  std::uint32_t number;
  const char* text;
};

Name name(std::string_view text);
void add(const Entry& entry);

// Writes what has been added. Returns 0, or the error at which the spool has ended.
int write();

}  // namespace spool
}  // namespace warplens::gpu::activity
