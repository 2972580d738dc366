// gather ROUNDS [random]: in one launch, 1,024 warps each make 1,000 loads a round. A warp's
// addresses are consecutive, or with `random` scattered over 128 KB, which a cache holds.
#include "problems.h"

constexpr unsigned WORDS = 1 << 15, THREADS = 1024 * 32, LOADS = 1000;

__global__ void gather(const int* table, int loads, unsigned multiplier, unsigned step, int* sums) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, state = thread;
  int sum = 0;
  for (int k = 0; k < loads; ++k) {
    state = state * multiplier + step;
    sum += table[(multiplier == 1 ? state : state ^ state >> 12) % WORDS];
  }
  sums[thread] = sum;
}

void succeed(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

int main(int argc, char** argv) {
  const int loads = parse_repeats(argc, argv) * LOADS;
  std::vector<int> ones(WORDS, 1), actual(THREADS);
  int *table = nullptr, *sums = nullptr;
  succeed(cudaMalloc(&table, WORDS * sizeof(int)));
  succeed(cudaMalloc(&sums, THREADS * sizeof(int)));
  succeed(cudaMemcpy(table, ones.data(), WORDS * sizeof(int), cudaMemcpyHostToDevice));
  gather<<<THREADS / BLOCK, BLOCK>>>(table, loads, argc > 2 ? 1664525 : 1, 32, sums);
  succeed(cudaMemcpy(actual.data(), sums, THREADS * sizeof(int), cudaMemcpyDeviceToHost));
  require(actual == std::vector<int>(THREADS, loads), "sums");
}
