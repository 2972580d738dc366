// Heat spreads from one end of a rod, one cell in each launch. The probe tutorial runs this.
#include <cstdio>
#include <utility>

__global__ void step(const float *old, float *next, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 0 || i >= n - 1) return;
  float left = old[i - 1];
  float right = old[i + 1];
  next[i] = (left + right) * 0.5f;
}

int main() {
  const int n = 1024;
  float *old, *next;
  cudaMallocManaged(&old, n * sizeof(float));
  cudaMallocManaged(&next, n * sizeof(float));
  for (int i = 0; i < n; i++) old[i] = next[i] = i == 0 ? 1024 : 0;
  for (int turn = 0; turn < 10; turn++) {
    step<<<n / 128, 128>>>(old, next, n);
    std::swap(old, next);
  }
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  printf("cell 10 is at %g\n", old[10]);
}
