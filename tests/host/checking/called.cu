#include <cuda_runtime.h>

#line 1 "/usr/include/library.h"
__device__ __noinline__ void put(int* to, int value) { *to = value; }
#line 7 "called.cu"
__global__ void store(int* out) { put(out, threadIdx.x); }

int main() {
  int* out;
  cudaMalloc(&out, 4);
  store<<<1, 64>>>(out);
  return cudaDeviceSynchronize();
}
