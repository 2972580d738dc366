// A process's connections to warplens. Without them it goes on as if it were not being profiled.
#pragma once

#include "driver.h"

namespace warplens::gpu {

// Comes after `cuInit`. It starts CUPTI, and asks whether calls are to be watched.
void introduce_process();

// Has warplens decide what becomes of a call, and returns its status.
int watch(const char* name, void* real, const Arguments& arguments);

// Starts a thread that runs errands, while the program's own threads are busy or gone.
void start_errand_thread();

}  // namespace warplens::gpu
