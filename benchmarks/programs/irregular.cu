// irregular REPEATS: kernels whose accesses are hard on a race checker. None has a race.
#include "problems.h"

constexpr unsigned SIDE = 1024, BINS = 256, TURNS = 1 << 14;

__host__ __device__ unsigned scrambled(unsigned i) { return i * 2654435761u; }
__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void transpose(const unsigned* in, unsigned* out) {
  unsigned i = thread_index();
  out[i % SIDE * SIDE + i / SIDE] = in[i];
}

extern "C" __global__ void gather(const unsigned* in, unsigned* out) {
  out[thread_index()] = in[scrambled(thread_index()) % ELEMENTS];
}

extern "C" __global__ void product(const unsigned* in, unsigned* out) {
  unsigned row = thread_index() / MATRIX_SIDE, column = thread_index() % MATRIX_SIDE, sum = 0;
  for (int k = 0; k < MATRIX_SIDE; ++k) {
    sum += in[row * MATRIX_SIDE + k] * in[k * MATRIX_SIDE + column];
  }
  out[thread_index()] = sum;
}

extern "C" __global__ void histogram(const unsigned* in, unsigned* out) {
  __shared__ unsigned counts[BINS];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = thread_index(); i < ELEMENTS; i += gridDim.x * blockDim.x) {
    atomicAdd(&counts[scrambled(in[i]) >> 24], 1);
  }
  __syncthreads();
  atomicAdd(&out[threadIdx.x], counts[threadIdx.x]);
}

extern "C" __global__ void append(const unsigned* in, unsigned* out) {
  if (unsigned value = in[thread_index()]; value % 2) out[1 + atomicAdd(out, 1)] = value;
}

extern "C" __global__ void lock(const unsigned*, unsigned* out) {
  if (threadIdx.x % 32) return;
  while (atomicCAS(out + 1, 0, 1)) {
  }
  __threadfence();
  ++out[0];
  __threadfence();
  atomicExch(out + 1, 0);
}

void succeed(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

int main(int argc, char** argv) {
  const int repeats = parse_repeats(argc, argv);
  std::vector<unsigned> values(ELEMENTS);
  for (unsigned i = 0; i < ELEMENTS; ++i) values[i] = i;
  const size_t bytes = ELEMENTS * sizeof(unsigned);
  unsigned *in = nullptr, *out = nullptr;
  succeed(cudaMalloc(&in, bytes));
  succeed(cudaMalloc(&out, bytes));
  succeed(cudaMemcpy(in, values.data(), bytes, cudaMemcpyHostToDevice));

  auto run = [&](auto kernel, unsigned threads, unsigned index, unsigned expected) {
    for (int k = 0; k < repeats; ++k) {
      succeed(cudaMemset(out, 0, bytes));
      kernel<<<threads / BLOCK, BLOCK>>>(in, out);
    }
    unsigned actual = 0;
    succeed(cudaMemcpy(&actual, out + index, sizeof actual, cudaMemcpyDeviceToHost));
    require(actual == expected, "a result");
  };
  unsigned corner = 0, first_bin = 0;
  for (unsigned k = 0; k < MATRIX_SIDE; ++k) corner += k * k * MATRIX_SIDE;
  for (unsigned value : values) first_bin += scrambled(value) >> 24 == 0;
  run(transpose, ELEMENTS, 1, SIDE);
  run(gather, ELEMENTS, 1, scrambled(1) % ELEMENTS);
  run(product, MATRIX_SIDE * MATRIX_SIDE, 0, corner);
  run(histogram, 64 * BLOCK, 0, first_bin);
  run(append, ELEMENTS, 0, ELEMENTS / 2);
  run(lock, TURNS * 32, 0, TURNS);
  succeed(cudaFree(in));
  succeed(cudaFree(out));
}
