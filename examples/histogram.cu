// The light in a dark image, by brightness. Build it twice, and see what bins for each lane gain:
//   nvcc -lineinfo histogram.cu -o before && warplens run -o before.warplens -- ./before
//   nvcc -lineinfo -DCOPIES=32 histogram.cu -o after && warplens run -o after.warplens -- ./after
//   warplens diff before.warplens after.warplens
#include <cstdio>

#ifndef COPIES
#define COPIES 1
#endif
constexpr int BINS = 64;

__global__ void histogram(const unsigned char *pixels, int n, unsigned *totals) {
  __shared__ unsigned bins[BINS][COPIES];
  for (int i = threadIdx.x; i < BINS * COPIES; i += blockDim.x) bins[i / COPIES][i % COPIES] = 0;
  __syncthreads();

  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[pixels[i] / 4][threadIdx.x % COPIES], pixels[i]);
  __syncthreads();

  if (threadIdx.x < BINS) {
    unsigned sum = 0;
    for (int copy = 0; copy < COPIES; copy++)
      sum += bins[threadIdx.x][(copy + threadIdx.x) % COPIES];
    atomicAdd(&totals[threadIdx.x], sum);
  }
}

int main() {
  const int n = 1 << 20;
  unsigned char *pixels;
  unsigned *totals, expected[BINS] = {};
  cudaMallocManaged(&pixels, n);
  cudaMallocManaged(&totals, sizeof expected);
  cudaMemset(totals, 0, sizeof expected);
  for (int i = 0; i < n; i++) {
    pixels[i] = i % 9 ? i % 7 : i % 256;
    expected[pixels[i] / 4] += pixels[i];
  }

  histogram<<<64, 256>>>(pixels, n, totals);
  int wrong = cudaDeviceSynchronize() != cudaSuccess;

  for (int bin = 0; bin < BINS; bin++) wrong += totals[bin] != expected[bin];
  puts(wrong ? "wrong" : "correct");
  return wrong != 0;
}
