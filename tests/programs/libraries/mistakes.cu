// Mistakes that a program makes through Thrust and CUB. The argument names one.
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/scatter.h>
#include <thrust/transform.h>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <string>

#include "items.cuh"

using thrust::device;

__global__ void reuse_storage(int* items) {
  using Scan = cub::BlockScan<int, 128, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  int item = items[threadIdx.x];
  Scan(storage).InclusiveSum(item, item);
  Scan(storage).InclusiveSum(item, item);  // with no barrier
  items[threadIdx.x] = item;
}

__global__ void sum_unwritten_tile(int* out) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage storage;
  __shared__ int tile[128];
  if (threadIdx.x < 100) tile[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  const int sum = Reduce(storage).Sum(tile[threadIdx.x]);  // of the whole tile
  if (threadIdx.x == 0) *out = sum;
}

struct Tally {
  int* bins;
  __device__ void operator()(int bin) const { ++bins[bin]; }  // with no atomic
};

int main(int, char** arguments) {
  constexpr int COUNT = 20011;
  const std::string name = arguments[1];
  Array<int> in(COUNT, 1), other(COUNT, 2), unwritten(COUNT);
  if (name == "reduce") thrust::reduce(device, unwritten.begin, unwritten.end);
  if (name == "scan") thrust::inclusive_scan(device, unwritten.begin, unwritten.end, in.begin);
  if (name == "scatter") thrust::scatter(device, in.begin, in.end, other.begin, unwritten.begin);
  if (name == "shift") thrust::transform(device, in.begin + 1, in.end, in.begin, IsOdd());
  if (name == "overlap") thrust::inclusive_scan(device, in.begin, in.end - 1, in.begin + 1);
  if (name == "tally") thrust::for_each(device, in.begin, in.end, Tally{other.begin});
  if (name == "storage") reuse_storage<<<1, 128>>>(in.begin);
  if (name == "tile") sum_unwritten_tile<<<1, 128>>>(in.begin);
  return cudaDeviceSynchronize();
}
