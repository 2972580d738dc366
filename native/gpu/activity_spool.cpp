#include "activity_spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <mutex>
#include <string>

namespace warplens::gpu::activity {
namespace {

constexpr size_t kMostHeldBytes = 1 << 18;

char folder[PATH_MAX];

// The program may clear its environment before its first call.
__attribute__((constructor)) void find_folder() {
  if (const char* path = std::getenv("WARPLENS_GPU_SCRATCH"))
    std::snprintf(folder, sizeof folder, "%s", path);
}

// No file stays open, as the program may close descriptors that are not its own, and reuse them.
int append(const std::string& path, std::string_view bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return errno;
  int error = 0;
  while (!bytes.empty() && !error) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) error = errno;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  close(file);
  return error;
}

struct Spool {
  std::mutex lock;
  // The time tells this program from an earlier one with the same pid.
  const std::string stem = std::to_string(getpid()) + '-' + std::to_string(now_ns());
  std::map<std::string, std::uint32_t, std::less<>> numbers;
  std::string names, entries;  // that have yet to be written
  int error = 0;

  // Names go first, so that the files agree whenever the process dies.
  void write() {
    const int saved_errno = errno;
    if (!*folder) find_folder();  // a library's constructor can call before ours has run
    if (!*folder) error = ENOENT;
    const std::string path = folder + ('/' + stem);
    if (!error && !names.empty()) error = append(path + ".names", names);
    if (!error && !entries.empty()) error = append(path + ".times", entries);
    names.clear(), entries.clear();
    errno = saved_errno;
  }
};

// Never destroyed, as CUPTI and other libraries' destructors can call late.
Spool& own() {
  static Spool* spool = [] {
    pthread_atfork(nullptr, nullptr, [] { spool = new Spool; });
    return new Spool;
  }();
  return *spool;
}

}  // namespace

std::uint64_t now_ns() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ull + now.tv_nsec;
}

std::uint32_t this_thread() { return syscall(SYS_gettid); }

spool::Name spool::name(std::string_view text) {
  Spool& spool = own();
  const std::lock_guard lock(spool.lock);
  auto found = spool.numbers.find(text);
  if (found == spool.numbers.end()) {
    found = spool.numbers.emplace(text, spool.numbers.size() + 1).first;
    spool.names.append(text).push_back('\0');
  }
  return {found->second, found->first.c_str()};
}

void spool::add(const Entry& entry) {
  Spool& spool = own();
  const std::lock_guard lock(spool.lock);
  spool.entries.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  if (spool.entries.size() >= kMostHeldBytes) spool.write();
}

int spool::write() {
  Spool& spool = own();
  const std::lock_guard lock(spool.lock);
  spool.write();
  return spool.error;
}

}  // namespace warplens::gpu::activity
