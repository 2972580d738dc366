// A driver that is the CPU device's, and a CUPTI that records its calls as NVIDIA's documentation
// says. The environment's MOCK has words that choose among the ways in which it may do so.
//
// Work begins within the call that asks for it, and takes a time that the tests can work out: a
// nanosecond for each byte that is copied or filled, and for a kernel ten for each of its threads.
#include <cupti.h>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#define DRIVER_CALL(name, ...) \
  reinterpret_cast<decltype(&name)>(dlsym(dlopen(DRIVER, RTLD_LAZY), QUOTED(name)))(__VA_ARGS__)
#define QUOTED(name) #name

namespace {

#if CUPTI_API_VERSION >= 130501
using KernelRecord = CUpti_ActivityKernel13;
#else
using KernelRecord = CUpti_ActivityKernel10;
#endif

constexpr size_t kStride = 512, kRecordsInABuffer = 5;
constexpr uint32_t kContext = 1, kDefaultStream = 7;

bool has(const char* word) { return std::strstr(std::getenv("MOCK"), word); }

struct State {
  std::recursive_mutex lock;
  std::set<CUpti_ActivityKind> enabled;
  CUpti_BuffersCallbackRequestFunc request;
  CUpti_BuffersCallbackCompleteFunc complete;
  CUpti_TimestampCallbackFunc clock;
  bool has_system_thread_ids, has_subscriber;
  std::vector<std::string> held;
  size_t dropped;
  std::vector<std::string> call_names;
  std::map<const void*, uint32_t> ids;
  std::map<CUfunction, std::string> kernel_names;
  std::map<CUgraphExec, CUgraph> graphs;
  uint32_t last_correlation;
}& state = *new State();

thread_local uint32_t runtime_correlation;

uint64_t now() {
  timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return state.clock ? state.clock() : time.tv_sec * 1'000'000'000ull + time.tv_nsec;
}

template <class Record>
void emit(const Record& record) {
  static_assert(sizeof record <= kStride);
  const std::lock_guard lock(state.lock);
  if (state.enabled.count(record.kind))
    state.held.emplace_back(reinterpret_cast<const char*>(&record), sizeof record);
}

uint32_t id_of(const void* handle) {
  const std::lock_guard lock(state.lock);
  return handle ? state.ids.emplace(handle, 13 + state.ids.size()).first->second : kDefaultStream;
}

// It lasts as long as a call. With "shared ids", one within a runtime call has that one's id.
struct Call {
  CUpti_ActivityAPI record{};

  explicit Call(std::string name, CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_DRIVER) {
    const std::lock_guard lock(state.lock);
    const bool shares = runtime_correlation && has("shared ids");
    record.kind = kind, record.start = now(), record.processId = getpid();
    record.cbid = state.call_names.size();
    state.call_names.push_back(name);
    record.threadId = state.has_system_thread_ids ? syscall(SYS_gettid) : pthread_self();
    record.correlationId = shares ? runtime_correlation : ++state.last_correlation;
  }

  ~Call() {
    usleep(30);  // longer than any of the program's work
    record.end = now();
    if (!runtime_correlation || !has("outer only")) emit(record);
  }

  template <class Record>
  Record work(CUpti_ActivityKind kind, CUstream stream, uint64_t duration) const {
    Record work{};
    work.kind = kind, work.correlationId = record.correlationId;
    work.contextId = kContext, work.streamId = id_of(stream);
    work.start = now(), work.end = work.start + duration;
    while (now() < work.start + std::min<uint64_t>(duration, 10'000)) continue;
    return work;
  }

  void kernel(const CUDA_KERNEL_NODE_PARAMS& shape, CUstream stream, uint64_t node = 0) const {
    const int threads = shape.gridDimX * shape.blockDimX;
    auto kernel = work<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, stream, 10 * threads);
    const std::lock_guard lock(state.lock);
    kernel.name = state.kernel_names[shape.func].c_str();
    kernel.gridX = shape.gridDimX, kernel.blockX = shape.blockDimX;
    kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    kernel.registersPerThread = 24, kernel.graphNodeId = node;
    if (has("losses") && threads == 64) kernel.start = kernel.end = 0;
    if (has("losses") && threads == 96) return void(++state.dropped);
    emit(kernel);
  }

  void copy(CUpti_ActivityMemcpyKind kind, size_t bytes, CUstream stream = nullptr) const {
    auto copy = work<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, stream, bytes);
    copy.copyKind = kind, copy.bytes = bytes;
    copy.srcKind = copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    (kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? copy.srcKind : copy.dstKind) =
        CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    emit(copy);
  }

  void wait(CUpti_ActivitySynchronizationType type, uint32_t stream, uint32_t event) const {
    auto wait = work<CUpti_ActivitySynchronization2>(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, 0, 0);
    wait.type = type, wait.streamId = stream, wait.cudaEventId = event;
    emit(wait);
  }
};

bool is_captured(CUstream stream) {
  CUstreamCaptureStatus status;
  return !DRIVER_CALL(cuStreamIsCapturing, stream, &status) && status;
}

}  // namespace

// For the program: a runtime call, and a launch by a way that warplens does not watch.

extern "C" void mock_runtime_call(const char* name, const std::function<void()>& body) {
  const Call call(name + std::string("_v7000"), CUPTI_ACTIVITY_KIND_RUNTIME);
  runtime_correlation = call.record.correlationId;
  body();
  runtime_correlation = 0;
}

extern "C" void mock_private_launch(CUfunction function, unsigned threads) {
  Call("cuLaunchKernel").kernel({function, 1, 1, 1, threads, 1, 1}, nullptr);
}

// The driver.

CUresult cuDriverGetVersion(int* version) { return DRIVER_CALL(cuDriverGetVersion, version); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const Call call("cuModuleGetFunction");
  const CUresult status = DRIVER_CALL(cuModuleGetFunction, function, module, name);
  const std::lock_guard lock(state.lock);
  state.kernel_names.emplace(*function, name);
  return status;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned width,
                        unsigned height, unsigned depth, unsigned shared, CUstream stream,
                        void** arguments, void** extra) {
  const Call call("cuLaunchKernel");
  if (!is_captured(stream)) call.kernel({function, x, y, z, width, height, depth}, stream);
  return DRIVER_CALL(cuLaunchKernel, function, x, y, z, width, height, depth, shared, stream,
                     arguments, extra);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long flags) {
  const CUresult status = DRIVER_CALL(cuGraphInstantiateWithFlags, made, graph, flags);
  const std::lock_guard lock(state.lock);
  state.graphs[*made] = graph;
  return status;
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return has("no clones") ? CUDA_ERROR_NOT_SUPPORTED : DRIVER_CALL(cuGraphClone, clone, graph);
}

// Its kernels share the call's id, and do not run in the order of their nodes.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Call call("cuGraphLaunch");
  CUgraphNode nodes[8];
  size_t count = std::size(nodes);
  DRIVER_CALL(cuGraphGetNodes, state.graphs[executable], nodes, &count);
  while (count--) {
    CUDA_KERNEL_NODE_PARAMS shape;
    DRIVER_CALL(cuGraphKernelNodeGetParams, nodes[count], &shape);
    call.kernel(shape, stream, (5ull << 32) + count);
  }
  return DRIVER_CALL(cuGraphLaunch, executable, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  Call("cuMemcpyHtoD_v2").copy(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, bytes);
  return DRIVER_CALL(cuMemcpyHtoD_v2, to, from, bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  Call("cuMemcpyDtoHAsync_v2").copy(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, bytes, stream);
  return DRIVER_CALL(cuMemcpyDtoHAsync_v2, to, from, bytes, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes) {
  const Call call("cuMemcpyPeer");
  auto copy = call.work<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, nullptr, bytes);
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, copy.bytes = bytes, copy.dstDeviceId = 1;
  emit(copy);
  return DRIVER_CALL(cuMemcpyDtoD_v2, to, from, bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  const Call call("cuMemsetD8Async");
  auto fill = call.work<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, stream, bytes);
  fill.bytes = bytes;
  emit(fill);
  return DRIVER_CALL(cuMemsetD8Async, to, value, bytes, stream);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Call call("cuEventRecord");
  emit(CUpti_ActivityCudaEvent2{CUPTI_ACTIVITY_KIND_CUDA_EVENT, call.record.correlationId, kContext,
                                id_of(stream), id_of(event)});
  return DRIVER_CALL(cuEventRecord, event, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  const Call call("cuStreamWaitEvent");
  call.wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, id_of(stream), id_of(event));
  return DRIVER_CALL(cuStreamWaitEvent, stream, event, flags);
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Call call("cuStreamSynchronize");
  call.wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, id_of(stream),
            CUPTI_SYNCHRONIZATION_INVALID_VALUE);
  return DRIVER_CALL(cuStreamSynchronize, stream);
}

// CUPTI.

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = has("ancient") ? 13 : CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult, const char** text) {
  *text = "CUPTI_ERROR_OF_THE_MOCK";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
  const std::lock_guard lock(state.lock);
  *name = strdup(state.call_names.at(id).c_str());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*) {
  if (has("taken")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state.has_subscriber = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return CUPTI_SUCCESS; }

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  state.has_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (!state.enabled.empty()) return CUPTI_ERROR_INVALID_OPERATION;
  state.clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request, state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (has("unprivileged")) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  if (!state.has_subscriber) return CUPTI_ERROR_INVALID_OPERATION;
  state.enabled.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  state.enabled.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, CUpti_Activity** record) {
  uint8_t* const next = *record ? reinterpret_cast<uint8_t*>(*record) + kStride : buffer;
  if (next >= buffer + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  const std::lock_guard lock(state.lock);
  *dropped = std::exchange(state.dropped, 0);
  return CUPTI_SUCCESS;
}

// Neither buffers nor their records come in any promised order, so the latest go first.
CUptiResult cuptiActivityFlushAll(uint32_t) {
  const std::lock_guard lock(state.lock);
  while (!state.held.empty()) {
    uint8_t* buffer;
    size_t size, most, valid = 0;
    state.request(&buffer, &size, &most);
    if (reinterpret_cast<uintptr_t>(buffer) % ACTIVITY_RECORD_ALIGNMENT) std::abort();
    for (; !state.held.empty() && valid < kRecordsInABuffer * kStride; valid += kStride) {
      state.held.back().copy(reinterpret_cast<char*>(buffer + valid), kStride);
      state.held.pop_back();
    }
    state.complete(nullptr, 0, buffer, size, valid);
  }
  return CUPTI_SUCCESS;
}
