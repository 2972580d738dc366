#include "arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

namespace warplens::check {
namespace {

// A small launch should not pay for a huge page, nor a large one for a fault every 4 KiB.
constexpr size_t kSmallChunk = 16 << 10, kSmallChunks = 16, kHugePage = 2 << 20;

}  // namespace

Arena::~Arena() {
  for (void* chunk : chunks_) std::free(chunk);
}

void Arena::grow(size_t least) {
  const bool is_small = chunks_.size() < kSmallChunks && least <= kSmallChunk;
  const size_t size = is_small ? kSmallChunk : (least + kHugePage - 1) & -kHugePage;
  void* const chunk = std::aligned_alloc(is_small ? alignof(std::max_align_t) : kHugePage, size);
  if (!chunk) throw std::bad_alloc();
  chunks_.push_back(chunk);
  if (!is_small) madvise(chunk, size, MADV_HUGEPAGE);
  next_ = static_cast<char*>(std::memset(chunk, 0, size));
  end_ = next_ + size;
}

}  // namespace warplens::check
