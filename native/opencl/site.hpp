#pragma once

namespace warplens::opencl {

// The place in the program that made a call, which has come from `caller`, perhaps in the loader.
const void* site_behind(const void* caller);

}  // namespace warplens::opencl
