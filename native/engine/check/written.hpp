// Which bytes of a process's device memory have been written, by the host or by any launch.
#pragma once

#include <map>
#include <mutex>

#include "footprint.hpp"

namespace warplens::check {

class Written {
 public:
  // `file` holds the arena, which has this size.
  Written(int file, uint64_t size);
  Written(const Written&) = delete;
  ~Written();

  // Any other memory counts as written. If the host can write this without telling us, then so
  // does each page that has been touched.
  void watch(Address address, uint64_t size, bool is_open_to_host);
  void forget(Address address, uint64_t size);
  void copy(Address target, Address source, uint64_t size);

  void mark(Address line, ByteMask bytes) {
    if (line - kArenaBase < size_) bits(line) |= bytes;
  }

  // Of these bytes, those that nothing has written.
  ByteMask missing(Address line, ByteMask bytes) {
    if (line - kArenaBase >= size_ || !(bytes & ~bits(line))) return 0;
    return bytes & look_closer(line);
  }

 private:
  struct Watched {
    Address begin;
    bool is_open_to_host;
  };

  ByteMask& bits(Address line) { return bits_[(line - kArenaBase) / kLineBytes]; }
  void set(Address begin, Address end);
  ByteMask look_closer(Address line);

  const int file_;
  const uint64_t size_;
  ByteMask* bits_;  // a sparse mapping
  std::map<Address, Watched> by_end_;
  std::mutex mutex_;
};

}  // namespace warplens::check
