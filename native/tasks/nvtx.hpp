// NVTX's injection interface, for any library that logs ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace warplens::nvtx {

using Range = uint64_t;

// A thread's pushed ranges. Each domain pops its own.
template <class Log>
class Stack {
 public:
  template <class Label>
  int push(const void* domain, Label label) {
    if (size_ == kDeepest) return size_ + unrecorded_++;
    pushed_[size_] = {domain, Log::begin(label)};
    return depth_in(domain, size_++);
  }

  int pop(const void* domain) {
    if (unrecorded_) return size_ + --unrecorded_;
    int top = size_ - 1;
    while (top >= 0 && pushed_[top].domain != domain) --top;
    if (top < 0) return -1;
    Log::end(pushed_[top].range);
    std::copy(pushed_ + top + 1, pushed_ + size_--, pushed_ + top);
    return depth_in(domain, top);
  }

 private:
  static constexpr int kDeepest = 128;

  int depth_in(const void* domain, int below) const {
    return std::count_if(pushed_, pushed_ + below,
                         [&](auto& each) { return each.domain == domain; });
  }

  struct {
    const void* domain;
    Range range;
  } pushed_[kDeepest];
  int size_, unrecorded_;
};

// nvtxEventAttributes_v2
struct Attributes {
  enum Message : int32_t { ascii = 1, unicode, registered };
  uint16_t version, size;
  uint32_t category, color_type, color, payload_type, reserved;
  uint64_t payload;
  Message message_type;
  const void* message;
};

inline std::string text_of(const char* text) { return text ? text : ""; }

inline std::string text_of(const wchar_t* text) {
  std::string utf8;  // whatever the program's locale
  for (; text && *text; ++text) {
    const uint32_t code = *text;
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    utf8 += char((more ? 0xff80 >> more : 0) | code >> 6 * more);
    for (int i = more; i--;) utf8 += char(0x80 | (code >> 6 * i & 0x3f));
  }
  return utf8;
}

inline std::string text_of(const Attributes* attributes) {
  if (!attributes || attributes->size < sizeof(Attributes)) return "";
  switch (attributes->message_type) {
    case Attributes::ascii:
    case Attributes::registered:
      return text_of(static_cast<const char*>(attributes->message));
    case Attributes::unicode:
      return text_of(static_cast<const wchar_t*>(attributes->message));
  }
  return "";
}

// From nvtxDetail/nvtxTypes.h.
struct Callbacks {
  static constexpr uint32_t kTable = 1, kCore = 1, kCore2 = 5;
  size_t size;
  int (*functions_of)(uint32_t module, void**** slots, unsigned* count);

  template <class Function>
  void set(uint32_t module, unsigned index, Function* function) const {
    void*** slots;
    unsigned count;
    if (functions_of(module, &slots, &count) && index < count && slots[index])
      *slots[index] = reinterpret_cast<void*>(function);
  }
};

// `Log` has the static functions `label(name, caller)`, `begin(label)`, `end(range)` and
// `intern(text)`, which gives a copy that lasts.
template <class Log>
class Injection {
 public:
  static inline thread_local Stack<Log> stack;

  // Each module that uses NVTX asks for this once, of the library in NVTX_INJECTION64_PATH.
  static int initialize(const void* (*table_of)(uint32_t)) {
    const auto* nvtx = static_cast<const Callbacks*>(table_of(Callbacks::kTable));
    if (!nvtx) return 0;
    nvtx->set(Callbacks::kCore, 4, start<Attributes>);
    nvtx->set(Callbacks::kCore, 5, start<char>);
    nvtx->set(Callbacks::kCore, 6, start<wchar_t>);
    nvtx->set(Callbacks::kCore, 7, Log::end);
    nvtx->set(Callbacks::kCore, 8, push<Attributes>);
    nvtx->set(Callbacks::kCore, 9, push<char>);
    nvtx->set(Callbacks::kCore, 10, push<wchar_t>);
    nvtx->set(Callbacks::kCore, 11, pop);
    nvtx->set(Callbacks::kCore2, 2, start_in);
    nvtx->set(Callbacks::kCore2, 3, end_in);
    nvtx->set(Callbacks::kCore2, 4, push_in);
    nvtx->set(Callbacks::kCore2, 5, pop_in);
    nvtx->set(Callbacks::kCore2, 10, register_in<char>);
    nvtx->set(Callbacks::kCore2, 11, register_in<wchar_t>);
    nvtx->set(Callbacks::kCore2, 12, handle_of<char>);
    nvtx->set(Callbacks::kCore2, 13, handle_of<wchar_t>);
    return 1;
  }

 private:
  // The handle of a registered string or of a domain is its text.
  template <class Character>
  static const void* handle_of(const Character* name) {
    return Log::intern(text_of(name));
  }

  template <class Character>
  static const void* register_in(const void*, const Character* text) {
    return handle_of(text);
  }

  template <class Message>
  static auto label_of(const Message* message, const void* caller) {
    const std::string name = text_of(message);
    return Log::label(name.empty() ? "unnamed" : name.c_str(), caller);
  }

  template <class Message>
  static Range start(const Message* message) {
    return Log::begin(label_of(message, __builtin_return_address(0)));
  }

  template <class Message>
  static int push(const Message* message) {
    return stack.push(nullptr, label_of(message, __builtin_return_address(0)));
  }

  static int push_in(const void* domain, const Attributes* attributes) {
    return stack.push(domain, label_of(attributes, __builtin_return_address(0)));
  }

  static Range start_in(const void*, const Attributes* attributes) {
    return Log::begin(label_of(attributes, __builtin_return_address(0)));
  }

  static void end_in(const void*, Range range) { Log::end(range); }
  static int pop() { return stack.pop(nullptr); }
  static int pop_in(const void* domain) { return stack.pop(domain); }
};

}  // namespace warplens::nvtx
