#include "activity.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "activity_records.h"
#include "activity_spool.h"

namespace warplens::gpu::activity {
namespace {

// CUPTI keeps a buffer until all of its work has ended, so a crash loses less of a small one.
constexpr size_t kBufferBytes = 1 << 20;
constexpr useconds_t kMicrosecondsBetweenFlushes = 250'000;
constexpr std::uint32_t kOldestVersion = 18, kFirstUnknownVersion = 140000;

constexpr CUpti_ActivityKind kNeeded[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                          CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
                                          CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_RUNTIME};
// Without the last two, what a call waits for is inferred from the times.
constexpr CUpti_ActivityKind kWanted[] = {CUPTI_ACTIVITY_KIND_MEMCPY2,
                                          CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                          CUPTI_ACTIVITY_KIND_CUDA_EVENT};

// These only read the thread's state, and would be most of a framework's calls.
constexpr std::string_view kUntimed[] = {
    "cudaGetLastError", "cudaPeekAtLastError",  "cudaGetDevice",
    "cuCtxGetCurrent",  "cuCtxGetDevice",       "cuDevicePrimaryCtxGetState",
    "cuGetProcAddress", "cuDeviceGetAttribute", "cudaDeviceGetAttribute"};

constexpr char kToGetOne[] =
    " Install one that the driver supports: warplens's `gpu` extra for CUDA 13, or "
    "nvidia-cuda-cupti-cu12 for CUDA 12. Or set WARPLENS_CUPTI to the path of a libcupti.so.";
constexpr char kIsTaken[] =
    "another profiler has CUPTI, which serves one at a time. Run without Nsight, cuda-gdb or "
    "torch.profiler.";

#define FUNCTIONS(X)                        \
  X(cuptiGetVersion)                        \
  X(cuptiGetResultString)                   \
  X(cuptiGetCallbackName)                   \
  X(cuptiSubscribe)                         \
  X(cuptiUnsubscribe)                       \
  X(cuptiSetThreadIdType)                   \
  X(cuptiActivityRegisterTimestampCallback) \
  X(cuptiActivityRegisterCallbacks)         \
  X(cuptiActivityEnable)                    \
  X(cuptiActivityDisable)                   \
  X(cuptiActivityGetNextRecord)             \
  X(cuptiActivityGetNumDroppedRecords)      \
  X(cuptiActivityFlushAll)

struct {
#define DECLARE(name) decltype(&::name) name;
  FUNCTIONS(DECLARE)
#undef DECLARE
} cupti;

const char* candidates;  // one a line, the best first
std::atomic<bool> is_recording;
std::mutex flushing;
std::mutex buffers_lock;
std::set<void*>* buffers;  // ours, as a client that does not subscribe may have lent others

// The program may clear its environment before its first call.
__attribute__((constructor)) void find_candidates() {
  if (const char* lines = std::getenv("WARPLENS_GPU_CUPTI")) candidates = strdup(lines);
}

void add_call(const CUpti_Activity& record, CUpti_CallbackDomain domain) {
  const auto& call = reinterpret_cast<const CUpti_ActivityAPI&>(record);
  const char* versioned = nullptr;  // as in cudaMalloc_v3020, or cuMemAlloc_v2
  if (cupti.cuptiGetCallbackName(domain, call.cbid, &versioned) || !versioned)
    versioned = "unknown call";
  std::string_view name = versioned;
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) name = name.substr(0, name.rfind("_v"));
  if (!std::count(std::begin(kUntimed), std::end(kUntimed), name.substr(0, name.find('_'))))
    spool::add(entry_of(call, name));
}

void add(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_KERNEL:
      return spool::add(entry_of(Kernel(record)));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return spool::add(entry_of(Copy(record)));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return spool::add(entry_of(PeerCopy(record)));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return spool::add(entry_of(Fill(record)));
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return spool::add(entry_of(Wait(record)));
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
      return spool::add(entry_of(EventRecord(record)));
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return add_call(record, CUPTI_CB_DOMAIN_DRIVER_API);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      return add_call(record, CUPTI_CB_DOMAIN_RUNTIME_API);
    default:
      return;
  }
}

void count_dropped() {
  size_t dropped = 0;
  if (cupti.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped) || !dropped) return;
  Entry entry{Kind::Dropped};
  entry.amount = dropped;
  spool::add(entry);
}

void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  static_assert(alignof(std::max_align_t) % ACTIVITY_RECORD_ALIGNMENT == 0);
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer ? kBufferBytes : 0;
  *most_records = 0;
  const std::lock_guard lock(buffers_lock);
  buffers->insert(*buffer);
}

void CUPTIAPI take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
  CUpti_Activity* record = nullptr;
  while (valid_bytes && !cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record))
    add(*record);
  count_dropped();
  const std::lock_guard lock(buffers_lock);
  if (buffers->erase(buffer)) std::free(buffer);
}

// `cuptiActivityFlushPeriod` would deliver only the buffers that are full.
void* flush_periodically(void*) {
  for (;;) {
    usleep(kMicrosecondsBetweenFlushes);
    const std::lock_guard lock(flushing);
    if (!is_recording) return nullptr;
    cupti.cuptiActivityFlushAll(0);
    spool::write();
  }
}

// A bare name stands for a library that the program has loaded, as PyTorch does.
std::string load(const std::string& path, bool& is_there) {
  const bool is_bare = path.find('/') == path.npos;
  void* const library = dlopen(path.c_str(), RTLD_LAZY | (is_bare ? RTLD_NOLOAD : 0));
  const char* const error = dlerror();
  is_there = library || !is_bare;
  if (!library) return std::string("CUPTI could not be loaded (") + (error ? error : "") + ").";
#define FIND(name)                                                                \
  if (!(cupti.name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name)))) \
    return dlerror(), path + " has no " #name ".";
  FUNCTIONS(FIND)
#undef FIND
  std::uint32_t version = 0;
  if (!cupti.cuptiGetVersion(&version) &&
      (version < kOldestVersion || version >= kFirstUnknownVersion))
    return path + " is for neither CUDA 12 nor 13.";
  return {};
}

CUptiResult enable() {
  CUptiResult status = cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (!status) status = cupti.cuptiActivityRegisterTimestampCallback(now_ns);
  if (!status) status = cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
  for (const CUpti_ActivityKind kind : kNeeded)
    if (!status) status = cupti.cuptiActivityEnable(kind);
  if (status) {
    for (const CUpti_ActivityKind kind : kNeeded) cupti.cuptiActivityDisable(kind);
  } else {
    for (const CUpti_ActivityKind kind : kWanted) cupti.cuptiActivityEnable(kind);
  }
  return status;
}

std::string describe(const std::string& path, CUptiResult status) {
  const char* text = nullptr;
  if (cupti.cuptiGetResultString(status, &text) || !text) text = "error";
  const std::string cause =
      path + " would not start (" + text + ' ' + std::to_string(status) + ").";
  if (status != CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) return cause + kToGetOne;
  return cause + " Run as root, or load the driver with NVreg_RestrictProfilingToAdminUsers=0.";
}

// Subscribing is how CUPTI's clients keep each other out. No callback is enabled.
std::string attach() {
  std::string complaint;  // about the best one
  for (std::string_view rest = candidates; !rest.empty();) {
    const std::string path(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(path.size() + 1, rest.size()));
    bool is_there;
    if (const std::string cause = load(path, is_there); !cause.empty()) {
      if (is_there && complaint.empty()) complaint = cause + kToGetOne;
      continue;
    }
    CUpti_SubscriberHandle subscriber;
    const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    CUptiResult status = cupti.cuptiSubscribe(&subscriber, ignore, nullptr);
    if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return kIsTaken;
    if (!status) {  // it has hold of the driver now, so no other can follow it
      if (!(status = enable())) return {};
      cupti.cuptiUnsubscribe(subscriber);
      return describe(path, status);
    }
    if (complaint.empty()) complaint = describe(path, status);
  }
  return complaint.empty() ? std::string("CUPTI was not found.") + kToGetOne : complaint;
}

// Then another profiler is starting it, and it may hold a lock that we would wait for.
bool is_called_by_cupti() {
  void* frames[16];
  return std::any_of(frames, frames + backtrace(frames, std::size(frames)), [](void* address) {
    Dl_info place;
    return dladdr(address, &place) && std::strstr(place.dli_fname, "libcupti.so");
  });
}

}  // namespace

std::string start() {
  if (!candidates) find_candidates();  // a library's constructor can call before ours has run
  if (!candidates)
    return "WARPLENS_GPU_CUPTI did not reach the program. Have whatever starts it keep that.";
  if (!*candidates) return "CUPTI is off: WARPLENS_CUPTI is `none`, or the driver is not NVIDIA's.";
  if (is_called_by_cupti()) return kIsTaken;
  spool::add({Kind::Opened});
  if (const int error = spool::write()) {
    return std::string("they cannot be written (") + std::strerror(error) +
           "). Set TMPDIR to a folder with room, which the program can reach.";
  }

  // The threads that are started here must not take the program's signals.
  sigset_t all, usual;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &usual);
  buffers = new std::set<void*>;
  const std::string complaint = attach();
  is_recording = complaint.empty();
  if (is_recording) {
    spool::add({Kind::Started});
    spool::write();
    pthread_t thread;
    if (!pthread_create(&thread, nullptr, flush_periodically, nullptr)) pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  return complaint;
}

void flush() {
  const std::lock_guard lock(flushing);
  if (!is_recording.exchange(false)) return;
  cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  count_dropped();
  spool::add({Kind::Ended});
  spool::write();
}

// CUPTI has our clock, so the calls are told by their thread and time.
Disowned::Disowned() : begin_ns_(now_ns()) {}

Disowned::~Disowned() {
  if (!is_recording) return;
  Entry entry{Kind::Disowned, 0, begin_ns_, now_ns()};
  entry.thread = this_thread();
  spool::add(entry);
}

}  // namespace warplens::gpu::activity
