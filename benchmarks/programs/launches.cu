// launches COUNT [sync]: launches a tiny kernel COUNT times, and with `sync` waits for each.
#include "problems.h"

__global__ void add(int* totals, int amount) { totals[threadIdx.x] += amount; }

void succeed(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

int main(int argc, char** argv) {
  const int count = parse_repeats(argc, argv);
  const bool wait_for_each = argc > 2;
  std::vector<int> totals(32), expected(32);
  const size_t bytes = totals.size() * sizeof(int);
  int* device = nullptr;
  succeed(cudaMalloc(&device, bytes));
  succeed(cudaMemset(device, 0, bytes));
  for (int k = 0; k < count; ++k) {
    add<<<1, 32>>>(device, k % 1000);
    for (int& total : expected) total += k % 1000;
    if (wait_for_each) succeed(cudaDeviceSynchronize());
  }
  succeed(cudaMemcpy(totals.data(), device, bytes, cudaMemcpyDeviceToHost));
  require(totals == expected, "totals");
}
