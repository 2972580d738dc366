#include <cooperative_groups.h>

#include <cstdio>

__device__ int total = 5;
__device__ int table[4] = {10, 20, 30, 40};
__device__ int* third = &table[2];
__constant__ int weights[32];
__managed__ int shared_with_host;

extern "C" __global__ void add(int* x, int by) { x[blockIdx.x * blockDim.x + threadIdx.x] += by; }

extern "C" __global__ void triple(int* x) { x[threadIdx.x] *= 3; }

__device__ __noinline__ int next_ticket() {
  static int tickets;
  return atomicAdd(&tickets, 1);
}

__device__ __noinline__ int through_pointer(const int* p) { return p[threadIdx.x]; }

extern "C" __global__ void use_variables(int* x) {
  x[threadIdx.x] = weights[threadIdx.x] + through_pointer(weights) + *third + weights[3];
  if (threadIdx.x == 0) {
    total += next_ticket() + 1, ++table[2], ++shared_with_host;
    printf("total %d\n", total);
  }
}

extern "C" __global__ void across_grid(int* x) {
  auto grid = cooperative_groups::this_grid();
  x[grid.thread_rank()] = grid.thread_rank();
  grid.sync();
  int other = x[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  x[grid.thread_rank()] = other;
}

extern "C" __global__ void wait_for_host(volatile int* flag, int* x) {
  while (!*flag) {
  }
  x[threadIdx.x] = *flag;
}

extern "C" __global__ void through_shared(int* x, int words) {
  extern __shared__ int stash[];
  stash[words - 1 - threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = stash[words - 32 + threadIdx.x];
}

__device__ int increase(int x) { return x + 1; }
__device__ int decrease(int x) { return x - 1; }
__device__ int (*steps[])(int) = {increase, decrease};

extern "C" __global__ void indirect(int* x) { x[threadIdx.x] = steps[threadIdx.x % 2](7); }

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

extern "C" __global__ void recurse(int* x) { x[threadIdx.x] = fibonacci(threadIdx.x % 8); }

extern "C" __global__ void sweep(int* x, int rounds) {
  for (int i = 0; i < rounds; ++i) ((volatile int*)x)[threadIdx.x] = i;
}
