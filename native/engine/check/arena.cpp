#include "arena.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

namespace warplens::check {
namespace {

// A small launch should not pay for a huge page, nor a large one for a fault every 4 KiB.
constexpr size_t kSmallChunk = 16 << 10, kSmallChunks = 16, kHugePage = 2 << 20,
                 kLargeChunk = 32 << 20;

}  // namespace

Arena::~Arena() {
  for (void* chunk : small_) std::free(chunk);
  for (auto [chunk, size] : large_) munmap(chunk, size);
}

void Arena::grow(size_t least) {
  if (small_.size() < kSmallChunks && least <= kSmallChunk) {
    next_ = static_cast<char*>(std::calloc(1, kSmallChunk));
    if (!next_) throw std::bad_alloc();
    small_.push_back(next_);
    end_ = next_ + kSmallChunk;
    return;
  }
  const size_t size = least + kLargeChunk;
  void* const chunk =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (chunk == MAP_FAILED) throw std::bad_alloc();
  large_.emplace_back(chunk, size);
  madvise(chunk, size, MADV_HUGEPAGE);
  end_ = static_cast<char*>(chunk) + size;
  next_ = static_cast<char*>(chunk) + -reinterpret_cast<uintptr_t>(chunk) % kHugePage;
}

}  // namespace warplens::check
