// Our stand-ins for the CUDA runtime's entry points.
#pragma once

#include <string_view>

namespace warplens {

// The function that takes the place of `name`, or null if the runtime has no such entry point.
void* stand_in(std::string_view name);

}  // namespace warplens
