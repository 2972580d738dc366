// Kernels bound by caches, DRAM, latency or atomics, launched once each. record.py records what
// a GPU counts for them.
#include "../../programs/device/check.cuh"

using check::Buffer;
using check::tabulate;

constexpr int SIDE = 1024;

__global__ void transpose_naive(const int* in, int* out) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int row = 0; row < 32; row += 8) out[x * SIDE + y + row] = in[(y + row) * SIDE + x];
}

template <int width>
__device__ void transpose_through_tile(const int* in, int* out) {
  __shared__ int tile[32][width];
  int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
  for (int y = threadIdx.y; y < 32; y += 8) tile[y][x] = in[(top + y) * SIDE + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8) out[(left + y) * SIDE + top + x] = tile[x][y];
}

__global__ void transpose_tiled(const int* in, int* out) { transpose_through_tile<32>(in, out); }
__global__ void transpose_padded(const int* in, int* out) { transpose_through_tile<33>(in, out); }

void transposes() {
  Buffer<int> in(tabulate<int>(SIDE * SIDE, [](int i) { return i; }));
  for (auto transpose : {transpose_naive, transpose_tiled, transpose_padded}) {
    Buffer<int> out(SIDE * SIDE);
    transpose<<<dim3(SIDE / 32, SIDE / 32), dim3(32, 8)>>>(in, out);
    check::each("transpose", out, [](int i) { return i % SIDE * SIDE + i / SIDE; });
  }
}

__global__ void stream(const int* in, int* out) { out[thread_index()] = in[thread_index()] + 1; }

void stream_beyond_l2() {
  constexpr int count = 32 << 20;
  Buffer<int> in(count), out(count);
  stream<<<count / 256, 256>>>(in, out);
  check::each("stream", out, [](int) { return 1; });
}

__global__ void chase(const int* next, int steps, int* out) {
  int at = 0;
  for (int step = 0; step < steps; ++step) at = next[at];
  *out = at;
}

// One thread goes four times round a ring with one link in each 128-byte line.
void pointer_chase(int bytes) {
  int count = bytes / sizeof(int);
  Buffer<int> next(tabulate<int>(count, [=](int i) { return (i + 32) % count; })), out(1);
  chase<<<1, 1>>>(next, 4 * count / 32 + 1, out);
  check::each("pointer chase", out, [](int) { return 32; });
}

__global__ void histogram_global(const unsigned char* samples, int* bins) {
  atomicAdd(&bins[samples[thread_index()]], 1);
}

__global__ void histogram_shared(const unsigned char* samples, int* bins) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int k = 0; k < 16; ++k)
    atomicAdd(&own[samples[(16 * blockIdx.x + k) * 256 + threadIdx.x]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

void histograms() {
  auto values = tabulate<unsigned char>(1 << 20, scramble);
  std::vector<int> expected(256);
  for (unsigned char value : values) ++expected[value];
  Buffer<unsigned char> samples(values);
  Buffer<int> direct(256), privatised(256);
  histogram_global<<<4096, 256>>>(samples, direct);
  histogram_shared<<<256, 256>>>(samples, privatised);
  check::equal("histogram in global memory", direct.read(), expected);
  check::equal("histogram in shared memory", privatised.read(), expected);
}

int main() {
  transposes();
  stream_beyond_l2();
  pointer_chase(16 << 10);
  pointer_chase(1 << 20);
  histograms();
  return check::status();
}
