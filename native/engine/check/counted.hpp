// A shared pointer for one thread. std::shared_ptr's atomic counts took half the time of a fence.
#pragma once

#include <cstddef>
#include <utility>

namespace warplens::check {

template <class T>
class Counted {
 public:
  Counted() = default;
  explicit Counted(T value) : box_(new Box{std::move(value), 1}) {}
  Counted(const Counted& other) : box_(other.box_) {
    if (box_) ++box_->holders;
  }
  Counted(Counted&& other) noexcept : box_(std::exchange(other.box_, nullptr)) {}
  Counted& operator=(Counted other) noexcept { return std::swap(box_, other.box_), *this; }
  ~Counted() {
    if (box_ && !--box_->holders) destroy();
  }

  const T* get() const { return box_ ? &box_->value : nullptr; }
  const T* operator->() const { return &box_->value; }
  explicit operator bool() const { return box_; }
  bool operator==(const Counted& other) const { return box_ == other.box_; }
  bool operator!=(const Counted& other) const { return box_ != other.box_; }

 private:
  struct Box {
    T value;
    size_t holders;
  };
  __attribute__((noinline)) void destroy() { delete box_; }

  Box* box_ = nullptr;
};

}  // namespace warplens::check
