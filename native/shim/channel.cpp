#include "channel.h"

#include <driver_types.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unordered_set>
#include <utility>
#include <vector>

#include "memory.h"
#include "registry.h"
#include "tasks.h"
#include "wire.h"

namespace warplens {
namespace {

using wire::bytes_of;

// The forked child of a process that has a device is an orphan: as with CUDA, it can have none.
enum class State { Unused, Connected, Orphaned };

std::atomic<State> state{State::Unused};
Word identity;  // tells this process from an earlier program with the same pid
wire::Server server("WARPLENS_SOCKET");
pthread_key_t thread_exit;
std::mutex sockets_lock;
std::vector<int>* sockets;  // never destroyed: calls come from other libraries' destructors too

// A posted call is still on its way when its thread goes on, so another thread could overtake it.
// Posting therefore ends when a second thread connects, and that one waits for all posted so far.
struct Posting {
  std::mutex lock;
  int threads = 0;
  Word count = 0;
  std::unordered_set<std::string> accepted;
};
Posting* posting;
constexpr size_t kMostAccepted = 4096;
constexpr Word kMostPostedInARow = 256;  // then warplens gets a turn, to have output printed

int farewell_socket = -1;
constexpr size_t kMostFrames = 64;

std::atomic<int> callback_threads;
constexpr int kIdleMilliseconds = 500;

thread_local Word posted_in_a_row;
thread_local int connection = -1;
thread_local bool serves_callbacks = false;
thread_local bool in_call = false;

// A call that is made within another needs a connection of its own.
constexpr int kMostNesting = 64;
thread_local int reentrant_connections[kMostNesting];
thread_local int reentrant_count, nesting;

__attribute__((constructor)) void find_server() { server.find(); }

[[noreturn]] void give_up(const char* problem) {
  dprintf(STDERR_FILENO, "warplens: %s (process %d) %s\n", program_invocation_short_name, getpid(),
          problem);
  _exit(1);
}

void send_all(int socket, std::string_view bytes) {
  if (!wire::send_all(socket, bytes)) give_up("has lost its connection to warplens");
}

// Fills `buffer`, and `files` with any descriptors that come with it.
void receive_all(int socket, void* buffer, size_t size, MemoryFiles* files = nullptr) {
  iovec rest{buffer, size};
  while (rest.iov_len) {
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(MemoryFiles))];
    msghdr message{nullptr, 0, &rest, 1, control, sizeof control, 0};
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) give_up("has lost its connection to warplens");
    if (cmsghdr* rights = CMSG_FIRSTHDR(&message); rights && files)
      std::memcpy(files, CMSG_DATA(rights), sizeof *files);
    rest = {static_cast<char*>(rest.iov_base) + received, rest.iov_len - received};
  }
}

void answer(int socket, std::int64_t value) { send_all(socket, bytes_of(value)); }

void answer(int socket, const std::string& bytes) {
  send_all(socket, bytes_of<std::int64_t>(bytes.size()) + bytes);
}

// `dladdr` would wait for any library's constructor, which may be waiting for this thread.
std::string locate(void* address) {
  struct Search {
    Word address;
    std::string place;
  } search{Word(address), {}};
  auto look = [](dl_phdr_info* object, size_t, void* given) {
    auto& search = *static_cast<Search*>(given);
    const Word offset = search.address - object->dlpi_addr;
    auto holds = [&](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
    };
    if (std::none_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, holds)) return 0;
    search.place = bytes_of(offset) + object->dlpi_name;
    return 1;
  };
  dl_iterate_phdr(look, &search);
  return search.place;
}

std::string unwind() {
  std::string addresses;
  auto note = [](_Unwind_Context* frame, void* found) {
    auto& addresses = *static_cast<std::string*>(found);
    if (Word address = _Unwind_GetIP(frame)) addresses += bytes_of(address);
    return addresses.size() < kMostFrames * sizeof(Word) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(note, &addresses);
  return addresses;
}

// Only a process that has run its destructors can be said to leak.
__attribute__((destructor)) void say_farewell() {
  const Request request{};
  if (farewell_socket >= 0 && state == State::Connected)
    send(farewell_socket, &request, sizeof request, MSG_NOSIGNAL);
}

void start_callback_thread() {
  auto serve = [](void*) -> void* {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    serves_callbacks = true;
    ++callback_threads;
    call("awaitCallbacks", nullptr, {});
    return nullptr;
  };
  pthread_t thread;
  if (pthread_create(&thread, nullptr, serve, nullptr)) give_up("cannot start a thread");
  pthread_detach(thread);
}

bool only_callback_threads_remain() {
  char status[4096] = {};
  int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  bool main_has_ended = read(file, status, sizeof status - 1) > 0 && strstr(status, "\nState:\tZ");
  close(file);
  std::string threads = "\nThreads:\t" + std::to_string(callback_threads + 1) + "\n";
  return main_has_ended && strstr(status, threads.c_str());
}

// After `pthread_exit` in `main`, a process ends with its last thread. Ours must not hold it up.
void await_callback(int socket) {
  for (pollfd orders{socket, POLLIN, 0}; !poll(&orders, 1, kIdleMilliseconds);) {
    if (!only_callback_threads_remain()) continue;
    --callback_threads;
    serves_callbacks = in_call = false;  // the last thread runs the program's destructors
    pthread_exit(nullptr);
  }
}

int obey(int socket, std::string* result) {
  for (std::string payload;;) {
    if (serves_callbacks) await_callback(socket);
    Order order;
    MemoryFiles files;
    receive_all(socket, &order, sizeof order, &files);
    payload.resize(order.payload_bytes);
    receive_all(socket, payload.data(), payload.size());
    auto [a, b, c, d] = order.operands;
    char* address = reinterpret_cast<char*>(a);
    switch (order.code) {
      case Code::Return:
        if (result) result->swap(payload);
        return int(a);
      case Code::Store:
        payload.copy(address, payload.size());
        break;
      case Code::Load:
        answer(socket, std::string(address, b));
        break;
      case Code::Print:
        std::fwrite(payload.data(), 1, payload.size(), a == 1 ? stdout : stderr);
        std::fflush(a == 1 ? stdout : stderr);
        break;
      case Code::Protect:
        answer(socket, mprotect(address, b, int(c)) ? -errno : 0);
        break;
      case Code::Transfer:
        transfer(*reinterpret_cast<const Transfer*>(payload.data()));
        answer(socket, 0);
        break;
      case Code::Describe: {
        auto found = registry::find(address);
        answer(socket, found ? bytes_of(found->description) + found->name : std::string());
        break;
      }
      case Code::Locate:
        answer(socket, locate(address));
        break;
      case Code::Unwind:
        answer(socket, unwind());
        break;
      case Code::Farewell:
        farewell_socket = socket;
        break;
      case Code::Share:
        answer(socket, share(address, b));
        break;
      case Code::Unshare:
        answer(socket, unshare(address, b));
        break;
      case Code::Serve:
        start_callback_thread();
        break;
      case Code::Call: {
        auto begin = std::chrono::steady_clock::now();
        reinterpret_cast<void (*)(Word, Word, Word)>(a)(b, c, d);
        answer(socket, std::chrono::nanoseconds(std::chrono::steady_clock::now() - begin).count());
        break;
      }
      case Code::Doubt: {
        std::lock_guard lock(posting->lock);
        posting->accepted.clear();
        break;
      }
      case Code::Invoke:
        give_up("has been taken for a process with a real driver");
      case Code::Map:
        if (!map_device(files, address, b))
          give_up(
              "cannot map the device's memory. Lift any `ulimit -v`, and build it without "
              "ThreadSanitizer or MemorySanitizer.");
        break;
    }
  }
}

std::string encode(const char* name, const void* site, std::initializer_list<Word> arguments,
                   std::string_view payload, bool posted, Word tag) {
  Request request{{}, Word(site), payload.size(), posted, tag, {}};
  std::strncpy(request.name, name, sizeof request.name - 1);
  std::copy(arguments.begin(), arguments.end(), request.arguments);
  return bytes_of(request).append(payload);
}

int exchange(int socket, const char* name, const void* site, std::initializer_list<Word> arguments,
             std::string_view payload = {}, std::string* result = nullptr) {
  send_all(socket, encode(name, site, arguments, payload, false, TaskCut::tag()));
  return obey(socket, result);
}

// CUDA's own threads take no descriptors, so ours must not be what exhausts the soft limit.
int new_socket() {
  for (rlimit files;;) {
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened >= 0) return opened;
    if (errno != EMFILE || getrlimit(RLIMIT_NOFILE, &files) || files.rlim_cur == files.rlim_max)
      break;
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files)) break;
  }
  give_up(
      "cannot open a socket. Each thread that uses the device needs one, so raise `ulimit -n`.");
}

// `role` is "process" for the connection that stays open as long as the process lives.
int open_connection(const char* role, Word posted) {
  std::unique_lock lock(sockets_lock);
  int opened = new_socket();
  sockets->push_back(opened);
  lock.unlock();
  if (!server.reach(opened))
    give_up(server.find() ? "used the device after its `warplens run` had stopped serving."
                          : "cannot find warplens. Keep WARPLENS_SOCKET in its environment.");
  exchange(opened, role, nullptr, {identity, Word(syscall(SYS_gettid)), posted});
  return opened;
}

void close_connections(void*) {
  if (state != State::Connected) return;
  std::lock_guard lock(sockets_lock);
  auto drop = [](int socket) {
    sockets->erase(std::find(sockets->begin(), sockets->end(), socket));
    close(socket);
  };
  if (connection >= 0) drop(std::exchange(connection, -1));
  while (reentrant_count) drop(reentrant_connections[--reentrant_count]);
}

void leave_to_parent() {
  if (state.exchange(State::Orphaned) == State::Connected) {
    for (int socket : *sockets) close(socket);
    release_memory();
  }
  sockets_lock.unlock();
}

void connect_process() {
  if (getrandom(&identity, sizeof identity, 0) < 0) give_up("has no source of random numbers");
  sockets = new std::vector<int>;
  posting = new Posting;
  pthread_key_create(&thread_exit, close_connections);
  pthread_atfork([] { sockets_lock.lock(); }, [] { sockets_lock.unlock(); }, leave_to_parent);
  open_connection("process", 0);
  state = State::Connected;
}

int connect_thread(const char* role) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, connect_process);
  std::unique_lock lock(posting->lock);
  posting->threads += !serves_callbacks;
  Word posted = posting->count;
  lock.unlock();
  pthread_setspecific(thread_exit, &connection);
  return open_connection(role, posted);
}

}  // namespace

int call(const char* name, const void* site, std::initializer_list<Word> arguments,
         std::string_view payload, std::string* result) {
  if (state == State::Orphaned) return cudaErrorInitializationError;
  if (in_call) return cudaErrorNotPermitted;  // from a callback or a signal handler
  in_call = true;
  const TaskCut cut;
  int saved_errno = errno;
  if (connection < 0) connection = connect_thread("thread");
  int status = exchange(connection, name, site, arguments, payload, result);
  errno = saved_errno;
  posted_in_a_row = 0;
  in_call = false;
  return status;
}

int call_repeatable(const char* name, const void* site, std::initializer_list<Word> arguments,
                    std::string_view payload) {
  if (connection < 0 || in_call || state == State::Orphaned || device_has_faulted())
    return call(name, site, arguments, payload);
  const TaskCut cut;
  std::string key = encode(name, site, arguments, {}, false, 0);
  std::unique_lock lock(posting->lock);
  if (posting->threads == 1 && posted_in_a_row < kMostPostedInARow &&
      posting->accepted.count(key)) {
    ++posting->count, ++posted_in_a_row;
    send_all(connection, encode(name, site, arguments, payload, true, TaskCut::tag()));
    return cudaSuccess;
  }
  lock.unlock();
  int status = call(name, site, arguments, payload);
  lock.lock();
  if (status != cudaSuccess || posting->accepted.size() == kMostAccepted) posting->accepted.clear();
  if (status == cudaSuccess) posting->accepted.insert(key);
  return status;
}

std::optional<int> call_reentrant(const char* name, const void* site,
                                  std::initializer_list<Word> arguments, std::string_view payload,
                                  std::string* result) {
  if (state == State::Orphaned) return std::nullopt;
  if (nesting == kMostNesting) give_up("has more than 64 OpenCL callbacks within one another");
  const TaskCut cut;
  int saved_errno = errno;
  if (nesting == reentrant_count) {
    reentrant_connections[nesting] = connect_thread("opencl");
    ++reentrant_count;
  }
  int status = exchange(reentrant_connections[nesting++], name, site, arguments, payload, result);
  --nesting;
  errno = saved_errno;
  return status;
}

void report(const char* role, std::string_view text) {
  const TaskCut cut;
  int socket = new_socket();
  if (server.reach(socket)) exchange(socket, role, nullptr, {}, text);
  close(socket);
}

bool connected() { return state == State::Connected; }

}  // namespace warplens
