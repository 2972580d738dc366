#include "site.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include <cstring>

namespace warplens::opencl {
namespace {

bool is_in_loader(const void* address) {
  // dladdr searches a library's symbols, which takes longer than a call to warplens.
  struct Answer {
    const void* address;
    bool is_in_loader;
  };
  constexpr size_t kAnswers = 61;
  thread_local Answer answers[kAnswers];
  Answer& answer = answers[reinterpret_cast<size_t>(address) % kAnswers];
  if (Dl_info found; answer.address != address)
    answer = {address, dladdr(address, &found) && std::strstr(found.dli_fname, "libOpenCL")};
  return answer.is_in_loader;
}

}  // namespace

const void* site_behind(const void* caller) {
  if (!is_in_loader(caller)) return caller;
  struct Search {
    const void* site;
    bool has_reached_loader;
  } search{caller, false};
  auto step = [](_Unwind_Context* frame, void* state) {
    Search& search = *static_cast<Search*>(state);
    auto address = reinterpret_cast<const void*>(_Unwind_GetIP(frame));
    search.has_reached_loader |= address == search.site;
    if (!search.has_reached_loader || is_in_loader(address)) return _URC_NO_REASON;
    search.site = address;
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, &search);
  return search.site;
}

}  // namespace warplens::opencl
