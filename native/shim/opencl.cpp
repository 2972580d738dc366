#include "opencl.h"

#include <cstring>

#include "channel.h"

extern "C" int warplens_call_opencl(const warplens::OpenClCall* call, warplens::Word* result) {
  using warplens::Word;
  constexpr int kOutOfResources = -5;
  std::string bytes;
  auto status = warplens::call_reentrant(
      call->name, call->site, {Word(call->handles), call->handle_count, Word(*call->handles)},
      {call->payload, call->payload_bytes}, &bytes);
  bytes.copy(reinterpret_cast<char*>(result), sizeof *result);
  if (status) return *status;
  if (!std::strncmp(call->name, "clRelease", 9)) return 0;  // a forked child owns nothing
  warplens::report("refusal",
                   "a process called OpenCL after it was forked from one that had used the device, "
                   "so the call failed. Fork before the first call, or start a new program, as "
                   "with multiprocessing's `spawn`.");
  return kOutOfResources;
}
