#include "library.cuh"

__device__ int calls = 1000;
__constant__ int weights[4] = {1, 10, 100, 1000};

// main.cu has others of the same names.
static __device__ int offset = 7;
static __device__ __noinline__ int secret(int x) { return x + offset; }

__device__ int (*hook)(int) = secret;

__device__ Span widen(Span span, int by) {
  atomicAdd(&calls, 1);
  return {span.low - by, span.high + scaled<2>(by)};
}

__device__ int library_secret(int x) { return secret(x); }

__device__ int count_down(int n) { return n == 0 ? 0 : 1 + count_down_in_main(n - 1); }

__device__ int block_sum(int value) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, value);
  __syncthreads();
  return sum;
}

__global__ void fill(int* out) { out[threadIdx.x] = count_down_in_main(threadIdx.x % 6); }
