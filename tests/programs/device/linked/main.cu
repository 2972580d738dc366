// With library.cu, a program of two separately compiled files: nvcc -rdc=true.
#include "../check.cuh"
#include "library.cuh"

using check::on_device;

static __device__ int offset = 500;
static __device__ __noinline__ int secret(int x) { return x - offset; }

__device__ int count_down_in_main(int n) { return n == 0 ? 0 : 100 + count_down(n - 1); }

__device__ int call_library(int i) {
  Span span = widen({i, 2 * i}, weights[i % 4]);
  return span.high - span.low + scaled<2>(i);
}

__device__ int both_secrets(int i) { return secret(i) * library_secret(i) + hook(i); }

__device__ int two_shared_variables(int i) {
  __shared__ int own[96];
  own[threadIdx.x] = i;
  int sum = block_sum(i % 96);
  return sum + own[95 - threadIdx.x];
}

int main() {
  CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  const int host_weights[] = {1, 10, 100, 1000};
  on_device<call_library>("calls and constants of another file",
                          [&](int i) { return 3 * i + 3 * host_weights[i % 4]; });
  int count = 0;
  CUDA(cudaMemcpyFromSymbol(&count, calls, sizeof count));
  check::that("variable of another file", count == 1192);
  on_device<both_secrets>("private names", [](int i) { return (i - 499) * (i + 7); });
  on_device<two_shared_variables>("shared memory of both files",
                                  [](int i) { return 4560 + i / 96 * 96 + 95 - i % 96; });
  check::Buffer<int> out(64);
  fill<<<1, 64>>>(out);
  check::each("recursion between files", out,
              [](int i) { return 100 * ((i % 6 + 1) / 2) + i % 6 / 2; });
  return check::status();
}
