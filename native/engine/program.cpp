#include "program.hpp"

#include <sys/mman.h>

#include <system_error>

namespace warplens {

Code::Code(const void* bytes, size_t size)
    : start_(
          static_cast<char*>(mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
      size_(size) {
  if (start_ == MAP_FAILED) throw std::bad_alloc();
  std::memcpy(start_, bytes, size);
  if (mprotect(start_, size, PROT_READ | PROT_EXEC)) {
    throw std::system_error(errno, std::generic_category(), "cannot make code executable");
  }
}

Code::~Code() { munmap(start_, size_); }

}  // namespace warplens
