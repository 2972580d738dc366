// sweeps PASSES MEGABYTES: in one launch, adds a buffer to another of that size, so many times.
// Each buffer is the start of a far larger allocation.
#include "problems.h"

constexpr size_t ALLOCATED = size_t{4} << 30;

__global__ void sweep(const volatile int* in, volatile int* out, size_t words, int passes) {
  for (int pass = 0; pass < passes; ++pass) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) {
      out[i] = out[i] + in[i] + 1;
    }
  }
}

void succeed(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

int main(int argc, char** argv) {
  require(argc == 3, "usage: sweeps PASSES MEGABYTES");
  const int passes = std::atoi(argv[1]);
  const size_t bytes = size_t(std::atoi(argv[2])) << 20;
  int* buffers[2] = {};
  for (int*& buffer : buffers) {
    succeed(cudaMalloc(&buffer, ALLOCATED));
    succeed(cudaMemset(buffer, 0, bytes));
  }
  sweep<<<64, BLOCK>>>(buffers[0], buffers[1], bytes / sizeof(int), passes);
  int sum = 0;
  succeed(cudaMemcpy(&sum, buffers[1], sizeof sum, cudaMemcpyDeviceToHost));
  require(sum == passes, "the sum");
  for (int* buffer : buffers) succeed(cudaFree(buffer));
}
