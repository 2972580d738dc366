// Launches kernels that take (float* a, float* b, int* c, int n).
// The arguments are an image, and then NAME GRID_X GRID_Y BLOCK_X BLOCK_Y N for each launch.
#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#define CHECK(call)                                          \
  if (const CUresult status = call) {                        \
    std::fprintf(stderr, "%s returned %d\n", #call, status); \
    return 1;                                                \
  }

int main(int count, char** arguments) {
  CUcontext context;
  CUmodule module;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoad(&module, arguments[1]));

  constexpr size_t kFloats = 1 << 20;
  std::vector<int> order(1 << 16);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  CUdeviceptr a, b, c;
  for (CUdeviceptr* array : {&a, &b}) {
    CHECK(cuMemAlloc(array, kFloats * sizeof(float)));
    CHECK(cuMemsetD32(*array, 0, kFloats));
  }
  CHECK(cuMemAlloc(&c, order.size() * sizeof(int)));
  CHECK(cuMemcpyHtoD(c, order.data(), order.size() * sizeof(int)));

  for (char** given = arguments + 2; given < arguments + count; given += 6) {
    auto number = [&](int index) { return std::atoi(given[index]); };
    int n = number(5);
    void* parameters[] = {&a, &b, &c, &n};
    CUfunction kernel;
    CHECK(cuModuleGetFunction(&kernel, module, given[0]));
    CHECK(cuLaunchKernel(kernel, number(1), number(2), 1, number(3), number(4), 1, 0, nullptr,
                         parameters, nullptr));
  }
  CHECK(cuCtxSynchronize());
}
