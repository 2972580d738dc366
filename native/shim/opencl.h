// How the OpenCL driver, which is a library of its own, reaches warplens.
#pragma once

#include <cstddef>

#include "protocol.h"

namespace warplens {

struct OpenClCall {
  const char* name;
  const void* site;
  const void* const* handles;
  size_t handle_count;
  const char* payload;
  size_t payload_bytes;
};

}  // namespace warplens

// Returns the call's status. `result` takes the pointer that it returns, if it has one.
extern "C" int warplens_call_opencl(const warplens::OpenClCall* call, warplens::Word* result);
