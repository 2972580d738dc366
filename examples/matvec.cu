// A matrix-vector product, with a thread for each row and then with a warp for each row.
//   warplens run -- examples/matvec.cu
#include <cstdio>

// Neighbouring lanes read different rows, so each uses 4 bytes of a 32-byte sector.
__global__ void thread_per_row(const float *matrix, const float *x, float *y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < n; column++) sum += matrix[row * n + column] * x[column];
  y[row] = sum;
}

__global__ void warp_per_row(const float *matrix, const float *x, float *y, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int column = lane; column < n; column += 32) sum += matrix[row * n + column] * x[column];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (lane == 0) y[row] = sum;
}

int main() {
  const int n = 1024, threads = 128;
  float *matrix, *x, *slow, *fast;
  cudaMallocManaged(&matrix, n * n * sizeof(float));
  cudaMallocManaged(&x, n * sizeof(float));
  cudaMallocManaged(&slow, n * sizeof(float));
  cudaMallocManaged(&fast, n * sizeof(float));
  for (int i = 0; i < n * n; i++) matrix[i] = i % 7;
  for (int i = 0; i < n; i++) x[i] = i % 5;

  thread_per_row<<<n / threads, threads>>>(matrix, x, slow, n);
  warp_per_row<<<n * 32 / threads, threads>>>(matrix, x, fast, n);
  int wrong = cudaDeviceSynchronize() != cudaSuccess;

  for (int row = 0; row < n; row++) {
    float sum = 0;
    for (int column = 0; column < n; column++) sum += matrix[row * n + column] * x[column];
    wrong += slow[row] != sum || fast[row] != sum;
  }
  puts(wrong ? "wrong" : "correct");
  return wrong != 0;
}
