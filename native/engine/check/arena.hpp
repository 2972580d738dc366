// Zeroed memory that is freed all at once.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace warplens::check {

class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  ~Arena();

  // For types whose first value is all zeros, and that need no alignment beyond 8.
  template <class T>
  T* take(size_t count = 1) {
    const size_t bytes = count * sizeof(T);
    if (size_t(end_ - next_) < bytes) grow(bytes);
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes));
  }

 private:
  void grow(size_t least);

  std::vector<void*> small_;
  std::vector<std::pair<void*, size_t>> large_;
  char *next_ = nullptr, *end_ = nullptr;
};

}  // namespace warplens::check
