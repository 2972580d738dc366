#include "errands.h"

#include <dlfcn.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "activity.h"
#include "driver.h"
#include "link.h"
#include "wire.h"

namespace warplens::gpu {
namespace {

using wire::bytes_of, wire::send_all;

bool receive_all(int socket, void* buffer, size_t size) {
  for (char* rest = static_cast<char*>(buffer); size;) {
    const ssize_t received = recv(socket, rest, size, 0);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) return false;
    rest += received, size -= received;
  }
  return true;
}

bool answer(int socket, std::int64_t word, std::string_view bytes = {}) {
  constexpr size_t kMostJoined = 4096;
  if (bytes.size() > kMostJoined) return answer(socket, word) && send_all(socket, bytes);
  return send_all(socket, bytes_of(word).append(bytes));
}

std::string locate(void* address) {
  Dl_info found;
  if (!dladdr(address, &found)) return {};
  return bytes_of(Word(address) - Word(found.dli_fbase)) + found.dli_fname;
}

// See `Code::Invoke` for what the words are.
int invoke(std::vector<Word>& words, size_t pointers, bool is_the_programs) {
  constexpr size_t kNameWords = sizeof Request::name / sizeof(Word);
  for (size_t i = words.size() - pointers; i < words.size(); ++i)
    words[words[i]] += Word(words.data());
  Arguments arguments;
  std::copy_n(&words[kNameWords], arguments.size(), arguments.begin());
  void* const function = find_in_driver(reinterpret_cast<char*>(words.data()));
  if (is_the_programs) return call(function, arguments);
  const activity::Disowned disowned;
  return call(function, arguments);
}

}  // namespace

Outcome run_errands(int socket, std::string_view request) {
  Outcome outcome;
  std::vector<Word> payload;
  for (bool is_open = send_all(socket, request); is_open;) {
    Order order;
    if (!receive_all(socket, &order, sizeof order)) break;
    payload.resize((order.payload_bytes + sizeof(Word) - 1) / sizeof(Word));
    if (!receive_all(socket, payload.data(), order.payload_bytes)) break;
    const auto [a, b, c, d] = order.operands;
    char* const address = reinterpret_cast<char*>(a);
    char* const bytes = reinterpret_cast<char*>(payload.data());
    switch (order.code) {
      case Code::Return:
        return {int(a), true};
      case Code::Store:
        // A kernel may be polling it, and must not see half of a word.
        if (order.payload_bytes == sizeof(Word) && a % sizeof(Word) == 0) {
          __atomic_store_n(reinterpret_cast<Word*>(a), payload[0], __ATOMIC_RELEASE);
        } else {
          std::memcpy(address, bytes, order.payload_bytes);
        }
        break;
      case Code::Load:
        is_open = answer(socket, b, {address, b});
        break;
      case Code::Locate: {
        const std::string place = locate(address);
        is_open = answer(socket, place.size(), place);
        break;
      }
      case Code::Serve:
        start_errand_thread();
        break;
      case Code::Invoke: {
        const int status = invoke(payload, a, d);
        if (d) outcome.status = status;
        is_open = answer(socket, status, {bytes + b, c});
        break;
      }
      default:
        is_open = false;
    }
  }
  return outcome;
}

}  // namespace warplens::gpu
