// A library that uses the GPU while it is opened and closed, when the loader's lock is held.
#include <cuda.h>

#include <cstdlib>

namespace {

CUmodule module;

void add(int by) {
  CUfunction function;
  CUdeviceptr x;
  int first = 0;
  void* arguments[] = {&x, &by};
  if (cuModuleGetFunction(&function, module, "add") || cuMemAlloc(&x, 128) ||
      cuMemsetD32(x, 0, 32) || cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, 0, arguments, 0) ||
      cuMemcpyDtoH(&first, x, 4) || first != by)
    std::abort();
}

__attribute__((constructor)) void open() {
  if (cuModuleLoad(&module, std::getenv("IMAGE"))) std::abort();
  add(1);
}

__attribute__((destructor)) void close() {
  add(2);
  if (cuModuleUnload(module)) std::abort();
}

}  // namespace
