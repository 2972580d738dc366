// The installable client driver. Its entry points pass their arguments on untouched, and
// warplens/host/opencl/api/calls.py is the other end.
#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "../shim/opencl.h"
#include "site.hpp"

#pragma weak warplens_call_opencl  // absent in a process that has dropped LD_PRELOAD

namespace warplens::opencl {
namespace {

enum Status { kSuccess, kInvalidValue = -30, kNoPlatform = -1001 };

using Arguments = std::array<Word, 14>;  // as many as clEnqueueReadBufferRect has

// The loader finds the dispatch table through the first word of any handle. So handles are the
// addresses of these words, which warplens fills in as it hands them out.
constexpr size_t kHandles = 1 << 24;
const void** handles();

// What a frequent call points to goes with it, which saves warplens from asking.
void enclose(std::string& payload, Word address, Word size) {
  constexpr Word kMostBytes = 256;
  if (!address || size > kMostBytes) return;
  const Word header[] = {address, size};
  payload.append(reinterpret_cast<const char*>(header), sizeof header);
  payload.append(reinterpret_cast<const char*>(address), size);
}

std::string payload_of(std::string_view name, const Arguments& words) {
  std::string payload(reinterpret_cast<const char*>(words.data()), sizeof words);
  if (name == "clSetKernelArg") {
    enclose(payload, words[3], words[2]);
  } else if (name == "clEnqueueNDRangeKernel") {
    if (auto dimensions = std::uint32_t(words[2]); dimensions <= 3)
      for (int sizes : {3, 4, 5}) enclose(payload, words[sizes], dimensions * sizeof(size_t));
    enclose(payload, words[7], std::uint32_t(words[6]) * sizeof(void*));
  }
  return payload;
}

int forward(const char* name, const void* caller, const Arguments& words, Word* result) {
  // Only calls that queue work are recorded with their place.
  bool may_queue = !std::strncmp(name, "clEnqueue", 9) || !std::strncmp(name, "clCreate", 8) ||
                   !std::strcmp(name, "clSetUserEventStatus");
  std::string payload = payload_of(name, words);
  OpenClCall call{name,           may_queue ? site_behind(caller) : caller,
                  handles(),      kHandles,
                  payload.data(), payload.size()};
  return warplens_call_opencl(&call, result);
}

int list_platforms(std::uint32_t room, void** platforms, std::uint32_t* count) {
  if (platforms ? !room : !count) return kInvalidValue;
  bool is_served = warplens_call_opencl && handles();
  if (count) *count = is_served;
  if (platforms && is_served) *platforms = handles();
  return is_served ? kSuccess : kNoPlatform;
}

void* find_extension(const char* name);
void* find_extension_of(void*, const char* name) { return find_extension(name); }

#define PARAMETERS                                                                                \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, \
      Word m, Word n
#define ARGUMENTS {a, b, c, d, e, f, g, h, i, j, k, l, m, n}
#define LOCAL(name, function) constexpr auto name = function;
#define STATUS(name)                                                        \
  int name(PARAMETERS) {                                                    \
    Word unused;                                                            \
    return forward(#name, __builtin_return_address(0), ARGUMENTS, &unused); \
  }
#define RESULT(name, place)                                                                 \
  Word name(PARAMETERS) {                                                                   \
    const Arguments words ARGUMENTS;                                                        \
    Word result = 0;                                                                        \
    int status = forward(#name, __builtin_return_address(0), words, &result);               \
    if (Word error = place ? words[place - 1] : 0) *reinterpret_cast<int*>(error) = status; \
    return result;                                                                          \
  }
#include "entries.inc"
STATUS(clNameBufferWARPLENS)  // for the adapters of Python clients
#undef LOCAL
#undef STATUS
#undef RESULT

const void* const kDispatch[] = {
#define STATUS(name) reinterpret_cast<const void*>(name),
#define RESULT(name, place) STATUS(name)
#define LOCAL(name, function) STATUS(name)
#include "entries.inc"
};

// The first is the platform, and the second its device.
const void** handles() {
  static const void** const first = []() -> const void** {
    void* pages = mmap(nullptr, kHandles * sizeof(void*), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    auto words = static_cast<const void**>(pages);
    words[0] = words[1] = kDispatch;
    return words;
  }();
  return first;
}

void* find_extension(const char* name) {
  std::string_view wanted = name ? name : "";
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(list_platforms);
  if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(clGetPlatformInfo);
  if (wanted == "clNameBufferWARPLENS") return reinterpret_cast<void*>(clNameBufferWARPLENS);
  return nullptr;
}

}  // namespace
}  // namespace warplens::opencl

extern "C" void* clGetExtensionFunctionAddress(const char* name) {
  return warplens::opencl::find_extension(name);
}

extern "C" int clIcdGetPlatformIDsKHR(std::uint32_t room, void** platforms, std::uint32_t* count) {
  return warplens::opencl::list_platforms(room, platforms, count);
}
