// grids LAUNCHES BLOCKS THREADS: counts threads, in as little memory for one grid as for another.
// Each launch leaves out another number of them, so that neighbours do not count alike.
#include "problems.h"

constexpr int kBins = 1024, kStride = 9;

__global__ void count(unsigned* bins, unsigned threads) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < threads) atomicAdd(&bins[i % kBins * kStride], 1);
}

void succeed(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

int main(int argc, char** argv) {
  require(argc == 4, "give the launches, the blocks and the threads of a block");
  const int launches = parse_repeats(argc, argv);
  const unsigned blocks = std::atoi(argv[2]), threads = std::atoi(argv[3]);
  std::vector<unsigned> bins(kBins * kStride);
  const size_t bytes = bins.size() * sizeof(unsigned);
  unsigned* device = nullptr;
  succeed(cudaMalloc(&device, bytes));
  succeed(cudaMemset(device, 0, bytes));
  unsigned missing = 0;
  for (int k = 0; k < launches; ++k) {
    const unsigned active = blocks * threads - k % threads;
    count<<<blocks, threads>>>(device, active);
    missing += active;
  }
  succeed(cudaMemcpy(bins.data(), device, bytes, cudaMemcpyDeviceToHost));
  for (const unsigned counted : bins) missing -= counted;
  require(!missing, "bins");
}
