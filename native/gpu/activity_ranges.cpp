// NVTX ranges. CUPTI could record them, but not before `cuInit`, and its release 13.0.0 crashes a
// program that names a thread.
#include <atomic>

#include "../tasks/nvtx.hpp"
#include "activity_spool.h"

namespace warplens::gpu::activity {
namespace {

struct Ranges {
  static std::uint32_t label(const char* name, const void*) { return spool::name(name).number; }
  static const char* intern(std::string_view text) { return spool::name(text).text; }

  static nvtx::Range begin(std::uint32_t name) {
    static std::atomic<nvtx::Range> last;
    return note(Kind::RangeBegin, name, ++last);
  }

  static void end(nvtx::Range range) { note(Kind::RangeEnd, 0, range); }

  static nvtx::Range note(Kind kind, std::uint32_t name, nvtx::Range range) {
    Entry entry{kind, name, now_ns()};
    entry.id = range, entry.thread = this_thread();
    spool::add(entry);
    return range;
  }
};

}  // namespace

extern "C" int InitializeInjectionNvtx2(const void* (*table_of)(uint32_t)) {
  return nvtx::Injection<Ranges>::initialize(table_of);
}

}  // namespace warplens::gpu::activity
