// What warplens has a thread do: mostly, to call the driver.
#pragma once

#include <optional>
#include <string_view>

namespace warplens::gpu {

struct Outcome {
  std::optional<int> status;  // none if the program's own call is still to be made
  bool is_whole = false;      // or else the connection broke
};

// Sends a request, and obeys orders until one says to return.
Outcome run_errands(int socket, std::string_view request);

}  // namespace warplens::gpu
