// The entry points that warplens watches. A program finds them by name, or by `cuGetProcAddress`.
#include <string_view>

#include "driver.h"
#include "link.h"

using warplens::Word;
using namespace warplens::gpu;

#define PARAMETERS \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k

#define ENTRY(name, family, version, per_thread)                  \
  extern "C" int name(PARAMETERS) {                               \
    static void* const real = find_in_driver(#name);              \
    return watch(#name, real, {a, b, c, d, e, f, g, h, i, j, k}); \
  }
#include "watched.inc"
#undef ENTRY

extern "C" {
int cuInit(unsigned flags);
int cuGetProcAddress(const char* name, void** function, int version, Word flags);
int cuGetProcAddress_v2(const char* name, void** function, int version, Word flags, int* outcome);
}

namespace {

constexpr Word kLegacyStream = 1, kPerThreadStream = 2;

struct Entry {
  std::string_view family;
  int version;
  bool per_thread;
  void* function;
};

// A function, as a library's constructor can call before ours has run.
const auto& entries() {
#define ENTRY(name, family, version, per_thread) \
  {#family, version, per_thread, reinterpret_cast<void*>(name)},
  static const Entry all[] = {
      ENTRY(cuInit, cuInit, 2000, false)                          //
      ENTRY(cuGetProcAddress, cuGetProcAddress, 11030, false)     //
      ENTRY(cuGetProcAddress_v2, cuGetProcAddress, 12000, false)  //
#include "watched.inc"
  };
#undef ENTRY
  return all;
}

int ask_driver(const char* name, void** function, int version, Word flags, int* outcome) {
  static void* const real = find_in_driver("cuGetProcAddress_v2");
  return call(real, {Word(name), Word(function), Word(version), flags, Word(outcome)});
}

// The driver has chosen among a family's versions. One that is newer than we know stays its own.
void substitute(const char* family, void** function) {
  for (const Entry& entry : entries()) {
    if (entry.family != family) continue;
    void* real = nullptr;
    ask_driver(family, &real, entry.version, entry.per_thread ? kPerThreadStream : kLegacyStream,
               nullptr);
    if (real && real == *function) return void(*function = entry.function);
  }
}

}  // namespace

int cuInit(unsigned flags) {
  static void* const real = find_in_driver("cuInit");
  const int status = call(real, {flags});
  if (!status) introduce_process();
  return status;
}

int cuGetProcAddress(const char* name, void** function, int version, Word flags) {
  static void* const real = find_in_driver("cuGetProcAddress");
  const int status = call(real, {Word(name), Word(function), Word(version), flags});
  if (!status) substitute(name, function);
  return status;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, Word flags, int* outcome) {
  const int status = ask_driver(name, function, version, flags, outcome);
  if (!status) substitute(name, function);
  return status;
}
