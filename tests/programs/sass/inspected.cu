// Kernels whose machine code is read but never run. Tests find lines by the words after `//`.
#include <cstdio>

__device__ __forceinline__ float innermost(const float* from) {
  return *from;  // innermost
}

__device__ __forceinline__ float middle(const float* from, int index) {
  return innermost(from + index) + 1;  // middle
}

extern "C" __global__ void nested(const float* in, float* out) {
  float value = middle(in, threadIdx.x);  // outermost
  out[threadIdx.x] = value;               // store
}

extern "C" __global__ void looping(const double* in, double* out, int n) {
  double sum = 0;
#pragma unroll 1
  for (int i = threadIdx.x; i < n; i += 32) {
    if (in[i] < 0) break;
    sum = fma(in[i], in[i + 1], sum);
  }
  out[threadIdx.x] = sum;
}

extern "C" __global__ void staged(const float4* in, float4* out, unsigned long long* total) {
  __shared__ float4 tile[64];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x ^ 1];
  atomicAdd(total + threadIdx.x, __shfl_xor_sync(~0u, threadIdx.x, 1));
}

__device__ __noinline__ int helper(int* where) { return atomicAdd(where, 3); }

namespace odd {
template <class T, int N>
__global__ void calling(T* data) {
  data[N] = helper(data + threadIdx.x);
  printf("%d\n", data[0]);
}
template __global__ void calling<int, 7>(int*);
}  // namespace odd
