// What library.cu defines for main.cu, and the one function that it expects in return.
#pragma once

struct Span {
  int low, high;
};

extern __device__ int calls;
extern __constant__ int weights[4];
extern __device__ int (*hook)(int);

__device__ Span widen(Span span, int by);
__device__ int library_secret(int x);
__device__ int count_down(int n);
__device__ int block_sum(int value);
__global__ void fill(int* out);

__device__ int count_down_in_main(int n);

// Both files have a copy, and the linker keeps one.
template <int factor>
__device__ __noinline__ int scaled(int x) {
  return factor * x;
}
