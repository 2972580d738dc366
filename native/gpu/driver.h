// The real driver.
#pragma once

#include <array>

#include "protocol.h"

namespace warplens::gpu {

// No entry point that we call has more, or any that is not an integer or a pointer.
using Arguments = std::array<Word, 12>;

// Null if the driver lacks it.
void* find_in_driver(const char* name);

// A null function gives CUDA_ERROR_NOT_FOUND.
int call(void* function, const Arguments& arguments);

}  // namespace warplens::gpu
