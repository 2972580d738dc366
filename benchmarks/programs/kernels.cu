// Five kernels, each launched REPEATS times and checked. kernels.cl holds their OpenCL twins.
#include "problems.h"

extern "C" {

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void matmul(int n, const float* a, const float* b, float* c) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    a_tile[y][x] = a[row * n + first + x];
    b_tile[y][x] = b[(first + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void reduce(int n, const float* values, float* sums) {
  __shared__ float partial[BLOCK];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? values[i] : 0;
  __syncthreads();
  for (int distance = blockDim.x / 2; distance > 0; distance /= 2) {
    if (t < distance) partial[t] += partial[t + distance];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void collatz(int n, int* steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int count = 0;
  for (unsigned x = i + 1; x != 1; x = x % 2 ? 3 * x + 1 : x / 2) ++count;
  steps[i] = count;
}

__global__ void stencil(int n, const float* in, float* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  int i = y * n + x;
  out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

}  // extern "C"

void succeed(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

template <class T>
T* upload(const std::vector<T>& values) {
  T* device = nullptr;
  succeed(cudaMalloc(&device, values.size() * sizeof(T)));
  succeed(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <class T>
void verify(const char* name, const T* device, const std::vector<T>& expected) {
  std::vector<T> actual(expected.size());
  succeed(cudaGetLastError());
  succeed(cudaMemcpy(actual.data(), device, actual.size() * sizeof(T), cudaMemcpyDeviceToHost));
  require(actual == expected, name);
}

int main(int argc, char** argv) {
  const int repeats = parse_repeats(argc, argv);
  const Floats first = small_integers(ELEMENTS, 1), second = small_integers(ELEMENTS, 2);
  const float *a = upload(first), *b = upload(second);
  const dim3 tile(TILE, TILE);

  float* y = upload(second);
  for (int k = 0; k < repeats; ++k)
    saxpy<<<ELEMENTS / BLOCK, BLOCK>>>(ELEMENTS, SAXPY_FACTOR, a, y);
  verify("saxpy", y, expected_saxpy(first, second, repeats));

  float* product = upload(Floats(MATRIX_SIDE * MATRIX_SIDE));
  const dim3 matrix_tiles(MATRIX_SIDE / TILE, MATRIX_SIDE / TILE);
  for (int k = 0; k < repeats; ++k) matmul<<<matrix_tiles, tile>>>(MATRIX_SIDE, a, b, product);
  verify("matmul", product, expected_matmul(first, second));

  float* sums = upload(Floats(ELEMENTS / BLOCK));
  for (int k = 0; k < repeats; ++k) reduce<<<ELEMENTS / BLOCK, BLOCK>>>(ELEMENTS, a, sums);
  verify("reduce", sums, expected_reduce(first));

  int* steps = upload(std::vector<int>(COLLATZ_STARTS));
  for (int k = 0; k < repeats; ++k)
    collatz<<<COLLATZ_STARTS / BLOCK, BLOCK>>>(COLLATZ_STARTS, steps);
  verify("collatz", steps, expected_collatz());

  float* smoothed = upload(Floats(GRID_SIDE * GRID_SIDE));
  const dim3 grid_tiles(GRID_SIDE / TILE, GRID_SIDE / TILE);
  for (int k = 0; k < repeats; ++k) stencil<<<grid_tiles, tile>>>(GRID_SIDE, a, smoothed);
  verify("stencil", smoothed, expected_stencil(first));
}
