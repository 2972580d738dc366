#include "written.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace warplens::check {
namespace {

constexpr Address kPageBytes = 4096;

}  // namespace

Written::Written(int file, uint64_t size) : file_(file), size_(size) {
  void* const pages = mmap(nullptr, size / 8, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  bits_ = static_cast<ByteMask*>(pages);
}

Written::~Written() { munmap(bits_, size_ / 8); }

void Written::watch(Address address, uint64_t size, bool is_open_to_host) {
  if (!size) return;
  forget(address, size);  // a line's other bytes are marked along with an unwatched neighbour's
  std::lock_guard lock(mutex_);
  by_end_[address + size] = {address, is_open_to_host};
}

void Written::forget(Address address, uint64_t size) {
  if (address - kArenaBase >= size_) return;
  std::lock_guard lock(mutex_);
  by_end_.erase(address + size);
  auto clear = [&](Address line, ByteMask bytes) {
    if (bits(line) & bytes) bits(line) &= ~bytes;
  };
  constexpr Address kCovered = 8 * kPageBytes;  // by a page of bits
  const Address end = address + size, low = (address + kCovered - 1) & -kCovered;
  const Address high = end & -kCovered;
  if (low >= high) return for_each_line(address, end, clear);
  for_each_line(address, low, clear);
  madvise(&bits(low), (high - low) / 8, MADV_DONTNEED);
  for_each_line(high, end, clear);
}

void Written::set(Address begin, Address end) {
  for_each_line(begin, end, [&](Address line, ByteMask bytes) { mark(line, bytes); });
}

void Written::copy(Address target, Address source, uint64_t size) {
  if (target - kArenaBase >= size_) return;
  set(target, target + size);
  if (source - kArenaBase >= size_) return;
  for_each_line(source, source + size, [&](Address line, ByteMask bytes) {
    const ByteMask absent = missing(line, bytes);
    if (!absent) return;
    const Address moved = line + (target - source), shift = moved % kLineBytes;
    if (const ByteMask low = absent << shift) bits(moved - shift) &= ~low;
    if (const ByteMask high = shift ? absent >> (kLineBytes - shift) : 0) {
      bits(moved - shift + kLineBytes) &= ~high;
    }
  });
}

// Marks what counts as written though nobody has said so, and returns the rest of the line.
ByteMask Written::look_closer(Address line) {
  std::lock_guard lock(mutex_);
  ByteMask watched = 0;
  auto range = by_end_.upper_bound(line);
  for (; range != by_end_.end() && range->second.begin < line + kLineBytes; ++range) {
    const auto [begin, is_open_to_host] = range->second;
    const Address page = line & -kPageBytes;
    const off_t offset = page - kArenaBase;
    if (is_open_to_host && lseek(file_, offset, SEEK_DATA) == offset) {
      set(page, page + kPageBytes);
      return 0;
    }
    watched |= byte_range(std::max(begin, line) - line, std::min(range->first - line, kLineBytes));
  }
  return ~(bits(line) |= ~watched);
}

}  // namespace warplens::check
