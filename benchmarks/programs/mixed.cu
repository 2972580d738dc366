// A kernel of a few thousand instructions with an everyday mix: address arithmetic, global and
// shared memory, branches, barriers, shuffles, atomics and inlined math. It is prepared, never run.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

constexpr int THREADS = 128, ITEMS = 8;

extern "C" __global__ void mixed(int n, const float4* particles, float* ranked, double* energy) {
  using Sort = cub::BlockRadixSort<float, THREADS, ITEMS>;
  using Scan = cub::BlockScan<float, THREADS>;
  using Reduce = cub::BlockReduce<double, THREADS>;
  __shared__ Sort::TempStorage sort;
  __shared__ Scan::TempStorage scan;
  __shared__ Reduce::TempStorage reduce;

  int first = (blockIdx.x * THREADS + threadIdx.x) * ITEMS;
  float weights[ITEMS] = {};
  double own_energy = 0;
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    if (first + k >= n) continue;
    float4 p = particles[first + k];
    float distance = sqrtf(p.x * p.x + p.y * p.y + p.z * p.z);
    weights[k] = distance < 1 ? expf(-distance) * sinf(p.w) : logf(distance) / p.w;
    own_energy += 0.5 * p.w / distance;
  }
  Sort(sort).Sort(weights);
  Scan(scan).InclusiveSum(weights, weights);
#pragma unroll
  for (int k = 0; k < ITEMS; ++k)
    if (first + k < n) ranked[first + k] = weights[k];
  double block_energy = Reduce(reduce).Sum(own_energy);
  if (threadIdx.x == 0) atomicAdd(energy, block_energy);
}
