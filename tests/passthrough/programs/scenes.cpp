// usage: scenes SCENE IMAGE. Each scene checks its own results, and uses only the driver API.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define EXPECT(condition) \
  ((condition) ? void() : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(3)))
#define OK(call) EXPECT((call) == CUDA_SUCCESS)

const char* path;
CUcontext context;
CUmodule module;
CUdeviceptr x;
constexpr int kWords = 64;

std::string image() {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void start() {
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  std::string bytes = image();
  OK(cuModuleLoadData(&module, bytes.data()));
  bytes.assign(bytes.size(), 'x');  // the driver does not need it any more
  OK(cuMemAlloc(&x, 4 * kWords));
  OK(cuMemsetD32(x, 0, kWords));
}

CUfunction kernel(const char* name, CUmodule home = module) {
  CUfunction function;
  OK(cuModuleGetFunction(&function, home, name));
  return function;
}

template <typename... Arguments>
CUresult launch(CUfunction function, CUstream stream, Arguments... arguments) {
  void* pointers[] = {&arguments...};
  return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, pointers, nullptr);
}

int at(int index, CUdeviceptr array = x) {
  int value;
  OK(cuCtxSynchronize());
  OK(cuMemcpyDtoH(&value, array + 4 * index, 4));
  return value;
}

CUdeviceptr variable(const char* name) {
  CUdeviceptr address;
  OK(cuModuleGetGlobal(&address, nullptr, module, name));
  return address;
}

void once() {
  OK(launch(kernel("add"), 0, x, 2));
  EXPECT(at(31) == 2);
}

// Launch n adds 2 to the n, in n + 1 threads.
void forms() {
  CUfunction add = kernel("add");
  int by = 1;
  void* arguments[] = {&x, &by};
  OK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));

  struct {
    CUdeviceptr x;
    int by;
  } packed{x, 2};
  size_t size = 12;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, 0};
  OK(cuLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, 0, nullptr, extra));

  CUlaunchConfig config{1, 1, 1, 3, 1, 1};
  OK(cuStreamCreate(&config.hStream, 0));
  by = 4;
  OK(cuLaunchKernelEx(&config, add, arguments, nullptr));
  by = 8;
  OK(cuLaunchCooperativeKernel(add, 1, 1, 1, 4, 1, 1, 0, 0, arguments));
  EXPECT(cuLaunchKernel(add, 1, 1, 1, 2000, 1, 1, 0, 0, arguments, 0) == CUDA_ERROR_INVALID_VALUE);

  // As NVIDIA's runtime finds its entry points.
  auto find = (decltype(&cuGetProcAddress))dlsym(dlopen("libcuda.so.1", RTLD_NOW),
                                                 "cuGetProcAddress_v2");
  OK(find("cuGetProcAddress", (void**)&find, 12000, 0, nullptr));
  for (int per_thread : {0, 1}) {
    decltype(&cuLaunchKernel) found;
    OK(find("cuLaunchKernel", (void**)&found, 13000, per_thread ? 2 : 0, nullptr));
    by = 16 << per_thread;
    OK(found(add, 1, 1, 1, 5 + per_thread, 1, 1, 0, 0, arguments, nullptr));
  }
  EXPECT(at(0) == 63 && at(3) == 56 && at(5) == 32 && at(6) == 0);
}

void loads() {
  CUlibrary library;
  CUkernel add;
  CUfunction function;
  CUmodule other;
  OK(cuLibraryLoadFromFile(&library, path, 0, 0, 0, 0, 0, 0));
  OK(cuLibraryGetKernel(&add, library, "add"));
  OK(launch((CUfunction)add, 0, x, 1));
  OK(cuKernelGetFunction(&function, add));
  OK(launch(function, 0, x, 2));
  OK(cuLibraryGetModule(&other, library));
  OK(launch(kernel("triple", other), 0, x));
  OK(cuCtxSynchronize());
  OK(cuLibraryUnload(library));

  CUlinkState state;
  void* linked;
  OK(cuLinkCreate(0, 0, 0, &state));
  OK(cuLinkAddFile(state, image()[0] == 'P' ? CU_JIT_INPUT_FATBINARY : CU_JIT_INPUT_PTX, path, 0, 0, 0));
  OK(cuLinkComplete(state, &linked, nullptr));
  OK(cuModuleLoadData(&other, linked));
  OK(cuLinkDestroy(state));
  OK(launch(kernel("add", other), 0, x, 4));
  EXPECT(at(0) == 13);

  OK(cuDevicePrimaryCtxReset(0));
  start();
  once();
}

void variables() {
  for (int round = 0; round < 3; ++round) {
    std::vector<int> weights(32, 100 * round);
    weights[9] = 1;
    OK(cuMemcpyHtoD(variable("weights"), weights.data(), 4 * 32));
    OK(launch(kernel("use_variables"), 0, x));
    EXPECT(at(0) == 300 * round + 30 + round && at(9) == 2 + 100 * round + 30 + round);
  }
  EXPECT(at(0, variable("total")) == 5 + 1 + 2 + 3 && at(2, variable("table")) == 33);
  EXPECT(*(int*)variable("shared_with_host") == 3);
}

void cooperative() {
  void* arguments[] = {&x};
  OK(cuLaunchCooperativeKernel(kernel("across_grid"), 2, 1, 1, 32, 1, 1, 0, 0, arguments));
  EXPECT(at(0) == 63 && at(63) == 0);
}

void waiting() {
  int* flag;
  OK(cuMemAllocHost((void**)&flag, 4));
  for (int round = 1; round <= 3; ++round) {
    *flag = 0;
    OK(launch(kernel("wait_for_host"), 0, flag, x));
    *(volatile int*)flag = round;
    EXPECT(at(31) == round);
  }
}

// Another kernel's first launch comes while one is waiting for the program.
void behind_a_waiter() {
  int* flag;
  OK(cuMemAllocHost((void**)&flag, 4));
  *flag = 0;
  OK(launch(kernel("wait_for_host"), 0, flag, x));
  OK(launch(kernel("triple"), 0, x));
  *(volatile int*)flag = 2;
  EXPECT(at(31) == 6);
  OK(launch(kernel("triple"), 0, x));
  EXPECT(at(31) == 18);
}

// It takes all the shared memory that there is, but only once the program has opted in.
void much_shared() {
  int bytes;
  OK(cuDeviceGetAttribute(&bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
  int words = bytes / 4;
  void* arguments[] = {&x, &words};
  CUfunction reverse = kernel("through_shared");
  OK(cuMemsetD32(x, 9, 1));
  EXPECT(cuLaunchKernel(reverse, 1, 1, 1, 32, 1, 1, bytes, 0, arguments, 0) != CUDA_SUCCESS);
  OK(cuFuncSetAttribute(reverse, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes));
  OK(cuLaunchKernel(reverse, 1, 1, 1, 32, 1, 1, bytes, 0, arguments, 0));
  EXPECT(at(31) == 9 && at(0) == 0);
}

void indirect() {
  OK(launch(kernel("indirect"), 0, x));
  EXPECT(at(0) == 8 && at(1) == 6);
}

void recursion() {
  size_t bytes;
  for (size_t limit : {1024, 2048}) {
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, limit));
    for (int round = 0; round < 2; ++round) OK(launch(kernel("recurse"), 0, x));
    OK(cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE));
    EXPECT(at(7) == 13 && bytes == 16 * limit);
  }
}

void sweep() {
  OK(launch(kernel("sweep"), 0, x, 70000));
  EXPECT(at(5) == 69999);
}

CUgraph captured(CUstream stream, int by) {
  CUgraph graph;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(launch(kernel("add"), stream, x, by));
  OK(launch(kernel("add"), stream, x, by));
  OK(launch(kernel("triple"), stream, x));
  OK(cuStreamEndCapture(stream, &graph));
  return graph;
}

void capture() {
  CUstream stream;
  CUgraphExec executable;
  CUgraphExecUpdateResultInfo result;
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CUgraph graph = captured(stream, 1);
  OK(cuGraphInstantiate(&executable, graph, 0));
  OK(cuGraphDestroy(graph));
  EXPECT(at(0) == 0);
  OK(cuGraphLaunch(executable, stream));
  OK(cuGraphLaunch(executable, 0));
  EXPECT(at(0) == 24);
  OK(cuGraphExecUpdate(executable, captured(stream, 3), &result));
  OK(cuGraphLaunch(executable, stream));
  EXPECT(at(0) == 90);
  OK(cuGraphExecDestroy(executable));
}

// As NVIDIA's runtime does it.
void library_graph() {
  CUlibrary library;
  CUkernel add;
  CUstream stream;
  CUgraph graph;
  CUgraphExec executable;
  OK(cuLibraryLoadFromFile(&library, path, 0, 0, 0, 0, 0, 0));
  OK(cuLibraryGetKernel(&add, library, "add"));
  OK(cuStreamCreate(&stream, 0));
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(launch((CUfunction)add, stream, x, 3));
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiate(&executable, graph, 0));
  OK(cuGraphLaunch(executable, stream));
  EXPECT(at(0) == 3);
}

// It fills, adds, and triples in a child graph.
void edits() {
  CUgraph graph, inner;
  CUgraphNode fill, add, triple, child;
  CUgraphExec executable;
  int by = 2;
  void* arguments[] = {&x, &by};
  CUDA_MEMSET_NODE_PARAMS filling{x, 0, 1, 4, kWords, 1};
  CUDA_KERNEL_NODE_PARAMS adding{kernel("add"), 1, 1, 1, 32, 1, 1, 0, arguments}, tripling = adding;
  tripling.func = kernel("triple");
  OK(cuGraphCreate(&graph, 0));
  OK(cuGraphCreate(&inner, 0));
  OK(cuGraphAddKernelNode(&triple, inner, nullptr, 0, &tripling));
  OK(cuGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling, context));
  OK(cuGraphAddKernelNode(&add, graph, &fill, 1, &adding));
  OK(cuGraphAddChildGraphNode(&child, graph, &add, 1, inner));
  OK(cuGraphInstantiate(&executable, graph, 0));
  auto gives = [&](int value) { return !cuGraphLaunch(executable, 0) && at(0) == value; };

  by = 100;
  OK(cuGraphKernelNodeSetParams(add, &adding));  // which the executable does not feel
  EXPECT(gives(9));
  by = 4, adding.gridDimX = 2, filling.value = 2;
  OK(cuGraphExecKernelNodeSetParams(executable, add, &adding));
  OK(cuGraphExecMemsetNodeSetParams(executable, fill, &filling, context));
  EXPECT(gives(18) && at(63) == 6);
  OK(cuGraphNodeSetEnabled(executable, add, 0));
  EXPECT(gives(6));
  OK(cuGraphNodeSetEnabled(executable, add, 1));
  OK(cuGraphKernelNodeSetParams(triple, &adding));
  OK(cuGraphExecChildGraphNodeSetParams(executable, child, inner));
  EXPECT(gives(10));
}

void threads() {
  std::vector<std::thread> all;
  for (int index = 0; index < 4; ++index) {
    all.emplace_back([index] {
      CUdeviceptr own;
      OK(cuCtxSetCurrent(context));
      OK(cuMemAlloc(&own, 4 * kWords));
      OK(cuMemsetD32Async(own, 0, kWords, CU_STREAM_PER_THREAD));
      for (int round = 0; round < 5; ++round)
        OK(launch(kernel("add"), CU_STREAM_PER_THREAD, own, index));
      EXPECT(at(7, own) == 5 * index);
    });
  }
  for (auto& thread : all) thread.join();
  if (pid_t child = fork()) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
  } else {
    std::exit(0);
  }
  once();
}

void plugin() {
  setenv("IMAGE", path, true);
  void* library = dlopen(std::getenv("PLUGIN"), RTLD_NOW);
  EXPECT(library && !dlclose(library));
}

void fault() {
  OK(launch(kernel("add"), 0, CUdeviceptr(64), 1));
  EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

void crash() {
  once();
  std::abort();
}

int main(int, char** words) {
#define SCENE(name) {#name, name}
  std::map<std::string, std::function<void()>> scenes{
      SCENE(once),        SCENE(forms),    SCENE(loads), SCENE(variables), SCENE(cooperative),
      SCENE(much_shared), SCENE(indirect), SCENE(sweep), SCENE(capture),   SCENE(edits),
      SCENE(waiting),     SCENE(threads),  SCENE(fault), SCENE(crash), SCENE(plugin), SCENE(behind_a_waiter), SCENE(recursion), SCENE(library_graph)};
  path = words[2];
  OK(cuInit(0));
  start();
  scenes.at(words[1])();
  std::puts("passed");
}
