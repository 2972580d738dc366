// Regions from NVTX, through its injection interface, and from warplens.h.
#include <cstring>
#include <string>

#include "nvtx.hpp"
#include "thread_log.hpp"

namespace warplens::tasks {
namespace {

struct Regions {
  static constexpr auto label = label_of_caller;
  static constexpr auto begin = begin_region;
  static constexpr auto end = end_region;
  static constexpr auto intern = interned;
};

using Nvtx = nvtx::Injection<Regions>;

const char kHeaderDomain = 0;

}  // namespace
}  // namespace warplens::tasks

using namespace warplens::tasks;

extern "C" {

WARPLENS_EXPORT int InitializeInjectionNvtx2(const void* (*table_of)(uint32_t)) {
  return Nvtx::initialize(table_of);
}

// Programs that were built with any version of warplens.h call this. With no file, it ends a
// region; with no name, it begins one of TaskProf's.
WARPLENS_EXPORT void warplens_region_v1(const char* name, const char* file, int line) {
  if (!file) return static_cast<void>(Nvtx::stack.pop(&kHeaderDomain));
  const Site site = site_of_line("region", file, line, "");
  if (name) return static_cast<void>(Nvtx::stack.push(&kHeaderDomain, label(name, site)));
  const std::string place = basename(file) + (':' + std::to_string(line));
  Nvtx::stack.push(&kHeaderDomain, label(place.c_str(), site) | kOutermostOnly);
}

}  // extern "C"
