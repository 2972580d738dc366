#include "link.h"

#include <pthread.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "activity.h"
#include "errands.h"
#include "wire.h"

namespace warplens::gpu {
namespace {

std::atomic<bool> is_watched, is_forked;
Word identity;  // tells this process from an earlier program with the same pid
wire::Server server("WARPLENS_GPU_SOCKET");
pthread_key_t thread_exit;
std::mutex sockets_lock;
std::set<int>* sockets;  // never destroyed: calls come from other libraries' destructors too

thread_local int connection = -1;
thread_local bool is_busy;   // the driver and CUPTI may call us in turn
thread_local bool is_trial;  // an autotuner is timing this thread's launches

__attribute__((constructor)) void find_server() { server.find(); }

Outcome request(int socket, const char* name, std::string_view payload) {
  Request header{{}, 0, payload.size(), 0, 0, {identity, Word(syscall(SYS_gettid))}};
  std::strncpy(header.name, name, sizeof header.name - 1);
  return run_errands(socket, wire::bytes_of(header).append(payload));
}

int open_connection() {
  std::lock_guard lock(sockets_lock);
  const int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (opened < 0) return opened;
  sockets->insert(opened);
  server.reach(opened);
  return opened;
}

void close_connection(void* = nullptr) {
  std::lock_guard lock(sockets_lock);
  if (sockets->erase(connection)) close(connection);
  connection = -1;
}

Outcome request_from_thread(const char* name, std::string_view payload) {
  const int saved_errno = errno;
  is_busy = true;
  if (connection < 0) {
    connection = open_connection();
    pthread_setspecific(thread_exit, &connection);
  }
  const Outcome outcome = request(connection, name, payload);
  if (!outcome.is_whole && is_watched.exchange(false)) {
    dprintf(STDERR_FILENO,
            "warplens: %s (process %d) has lost its connection, and goes on unseen\n",
            program_invocation_short_name, getpid());
  }
  is_busy = false;
  errno = saved_errno;
  return outcome;
}

// As with CUDA, the child of a process that has begun can have no device.
void leave_to_parent() {
  is_watched = false, is_forked = true;
  for (int socket : *sockets) close(socket);
  sockets->clear();
  sockets_lock.unlock();
}

// The driver is still whole, as its own exit handlers were registered before ours.
void take_leave() {
  if (is_forked) return;
  if (is_watched && !is_busy) request_from_thread("exit", {});
  activity::flush();
}

void connect_process() {
  if (!server.find() || getrandom(&identity, sizeof identity, 0) < 0) return;
  sockets = new std::set<int>;
  pthread_key_create(&thread_exit, close_connection);
  pthread_atfork([] { sockets_lock.lock(); }, [] { sockets_lock.unlock(); }, leave_to_parent);
  const std::string complaint = activity::start();
  const Outcome answer = request(open_connection(), "process", complaint);
  is_watched = answer.is_whole && *answer.status;
  std::atexit(take_leave);
}

}  // namespace

void introduce_process() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (is_busy) return;
  is_busy = true;
  pthread_once(&once, connect_process);
  is_busy = false;
}

int watch(const char* name, void* real, const Arguments& arguments) {
  if (!is_watched || is_busy || !real) return call(real, arguments);
  if (is_trial && std::strstr(name, "Launch")) {
    const activity::Disowned disowned;
    return call(real, arguments);
  }
  const Outcome outcome = request_from_thread(name, wire::bytes_of(arguments));
  return outcome.status ? *outcome.status : call(real, arguments);
}

// For the Python clients' adapters. It returns the setting that it replaces.
extern "C" int warplens_set_trial(int is_on) { return std::exchange(is_trial, is_on); }

void start_errand_thread() {
  auto serve = [](void*) -> void* {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    is_busy = true;
    connection = open_connection();
    request(connection, "errands", {});
    close_connection();
    return nullptr;
  };
  pthread_t thread;
  if (!pthread_create(&thread, nullptr, serve, nullptr)) pthread_detach(thread);
}

}  // namespace warplens::gpu
