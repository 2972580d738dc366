#include "memory.h"

#include <alloca.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

namespace warplens {
namespace {

constexpr size_t kLargeCopy = 64 << 10;
constexpr int kPopulate = 22;  // MADV_POPULATE_READ; it maps a memory file's pages for writing too

MemoryFiles files;
Word device_begin, device_size;
char* window;  // the device's memory once more, at an address that the program never learns
std::map<char*, size_t>* shared_ranges;  // warplens orders one change at a time

bool on_device(Word address) { return address - device_begin < device_size; }

// Mapping the pages in one call costs far less than a fault for each.
char* reach(Word address, size_t size) {
  if (!on_device(address)) return reinterpret_cast<char*>(address);
  Word offset = address - device_begin, slack = offset % getpagesize();
  if (size >= kLargeCopy) madvise(window + offset - slack, size + slack, kPopulate);
  return window + offset;
}

__attribute__((noinline)) int move_to_mirror(char* address, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = pwrite(files.mirror, address + done, size - done, off_t(address + done));
    if (written < 0 && errno != EINTR) return -errno;
    done += std::max<ssize_t>(written, 0);
  }
  void* mapped = mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, files.mirror,
                      off_t(address));
  return mapped == MAP_FAILED ? -errno : 0;
}

__attribute__((noinline)) int move_to_private(char* address, size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return -errno;
  std::memcpy(pages, address, size);
  void* moved = mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address);
  return moved == MAP_FAILED ? -errno : 0;
}

// The pages may be this thread's stack, so the frames that move them must lie a page further on.
int beyond_this_page(int (*move)(char*, size_t), char* address, size_t size) {
  volatile char* gap = static_cast<char*>(alloca(getpagesize()));
  *gap = 0;
  int error = move(address, size);
  *gap = 0;
  return error;
}

}  // namespace

bool map_device(MemoryFiles given, char* address, size_t size) {
  files = given;
  device_begin = Word(address);
  device_size = size;
  shared_ranges = new std::map<char*, size_t>;
  int flags = MAP_SHARED | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  if (mmap(address, size, PROT_NONE, flags, files.device, 0) != address) return false;
  void* again =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, files.device, 0);
  if (again == MAP_FAILED) return false;
  window = static_cast<char*>(again);
  for (char* mapping : {address, window}) madvise(mapping, size, MADV_DONTDUMP);
  return true;
}

bool device_has_faulted() { return __atomic_load_n(window, __ATOMIC_RELAXED); }

void transfer(const Transfer& rows) {
  for (Word z = 0; z < rows.depth; ++z) {
    for (Word y = 0; y < rows.height; ++y) {
      auto row = [&](auto& side) { return side.address + z * side.slice_pitch + y * side.pitch; };
      std::memmove(reach(row(rows.to), rows.width), reach(row(rows.from), rows.width), rows.width);
    }
  }
}

int share(char* address, size_t size) {
  int error = beyond_this_page(move_to_mirror, address, size);
  if (!error) (*shared_ranges)[address] = size;
  return error;
}

int unshare(char* address, size_t size) {
  shared_ranges->erase(address);
  return beyond_this_page(move_to_private, address, size);
}

void release_memory() {
  for (auto [address, size] : *shared_ranges) beyond_this_page(move_to_private, address, size);
  close(files.device);
  close(files.mirror);
}

}  // namespace warplens
