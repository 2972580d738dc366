// usage: timed PTX exit|abandon. A program for mock_cupti.cpp, which lends it a runtime.
#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

#define OK(call) ((call) ? (std::printf("line %d failed\n", __LINE__), std::exit(3)) : void())
#define RUNTIME(name, call) \
  from_mock<const char*, Body>("mock_runtime_call", name, [&] { OK(call); })

using Body = const std::function<void()>&;

template <class... Parameters>
void from_mock(const char* name, Parameters... arguments) {
  void* const function = dlsym(RTLD_DEFAULT, name);
  reinterpret_cast<void (*)(Parameters...)>(function)(arguments...);
}

CUdeviceptr x;
int one = 1;
void* arguments[] = {&x, &one};

CUresult launch(CUfunction function, unsigned threads, CUstream stream) {
  return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

int main(int, char** argv) {
  CUcontext context;
  CUmodule module;
  CUfunction add, triple;
  CUstream first, second;
  CUevent event;
  CUgraph graph;
  CUgraphExec executable;
  int values[256] = {};

  nvtxRangePushA("setting up");
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  OK(cuModuleLoad(&module, argv[1]));
  OK(cuModuleGetFunction(&add, module, "add"));
  OK(cuModuleGetFunction(&triple, module, "triple"));
  OK(cuMemAlloc(&x, 2 * sizeof values));
  OK(cuStreamCreate(&first, 0));
  OK(cuStreamCreate(&second, 0));
  OK(cuEventCreate(&event, 0));
  RUNTIME("cudaMemcpy", cuMemcpyHtoD(x, values, 1024));
  OK(cuMemsetD8Async(x, 0, 512, nullptr));
  OK(cuMemcpyPeer(x + 1024, context, x, context, 256));
  nvtxRangePop();

  nvtxRangePushA("solving");
  RUNTIME("cudaLaunchKernel", launch(add, 32, first));
  RUNTIME("cudaEventRecord", cuEventRecord(event, first));
  RUNTIME("cudaStreamWaitEvent", cuStreamWaitEvent(second, event, 0));
  OK(launch(triple, 64, second));
  RUNTIME("cudaStreamSynchronize", cuStreamSynchronize(second));
  nvtxRangePop();

  OK(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(launch(add, 128, first));
  OK(launch(triple, 160, first));
  OK(launch(add, 96, first));
  OK(cuStreamEndCapture(first, &graph));
  OK(cuGraphInstantiate(&executable, graph, 0));
  RUNTIME("cudaGraphLaunch", cuGraphLaunch(executable, first));
  from_mock("mock_private_launch", triple, 256u);
  std::thread([&] {
    OK(cuCtxSetCurrent(context));
    RUNTIME("cudaLaunchKernel", launch(add, 192, first));
  }).join();

  OK(cuMemcpyDtoHAsync(values, x, 128, first));
  OK(cuStreamSynchronize(first));
  std::printf("%d\n", values[0]);
  std::fflush(stdout);
  if (argv[2] == std::string("exit")) return 0;
  sleep(1);
  _exit(0);
}
