// The socket to warplens, for the shim and for native/gpu.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace warplens::wire {

// An abstract name, kept because the program may clear its environment before its first call.
class Server {
 public:
  constexpr explicit Server(const char* variable) : variable_(variable) {}

  // Whether the environment names it, or did before.
  bool find() {
    if (const char* name = address_.sun_path[1] ? nullptr : std::getenv(variable_))
      std::snprintf(address_.sun_path + 1, sizeof address_.sun_path - 1, "%s", name);
    return address_.sun_path[1];
  }

  bool reach(int socket) {
    find();  // a library's constructor can call before ours has run
    while (connect(socket, reinterpret_cast<const sockaddr*>(&address_), sizeof address_))
      if (errno != EINTR) return false;
    return true;
  }

 private:
  const char* variable_;
  sockaddr_un address_{AF_UNIX, {}};
};

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

}  // namespace warplens::wire
