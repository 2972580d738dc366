// Cooperative groups, from tiles of a warp to the whole grid.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <algorithm>

#include "check.cuh"

namespace cg = cooperative_groups;
using check::Buffer;
using check::on_device;

// first + (first + step) + ..., for the terms below `end`.
int series(int first, int end, int step = 1) {
  int sum = 0;
  for (int term = first; term < end; term += step) sum += term;
  return sum;
}

template <int size>
__device__ int tile_sum(int i) {
  return cg::reduce(cg::tiled_partition<size>(cg::this_thread_block()), i, cg::plus<int>());
}

__device__ float tile_maximum(int i) {
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  return cg::reduce(tile, 0.5f * i, cg::greater<float>());
}

__device__ int tile_scans(int i) {
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  return 1000 * cg::inclusive_scan(tile, i) + cg::exclusive_scan(tile, 1);
}

__device__ int nested_tiles(int i) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  auto quad = cg::tiled_partition<4>(warp);
  if (quad.meta_group_rank() % 2) return -1;
  return 100 * quad.shfl(i, 3) + quad.ballot(i % 2);
}

// Which lanes coalesce is not promised, so only what must hold of any such group is returned.
__device__ int coalesced(int i) {
  if (i % 3) return 1;
  cg::coalesced_group active = cg::coalesced_threads();
  return cg::reduce(active, 1, cg::plus<int>()) == active.size() &&
         cg::exclusive_scan(active, 1) == active.thread_rank() && active.shfl(i, 0) % 3 == 0;
}

__device__ int labeled(int i) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  return cg::reduce(cg::labeled_partition(warp, i % 32 % 5), i, cg::plus<int>());
}

__device__ int binary(int i) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  cg::coalesced_group side = cg::binary_partition(warp, i % 32 < 10);
  return 100 * side.size() + side.thread_rank();
}

// One atomic for each group of lanes that arrive together.
__global__ void compact(int* kept, int* count) {
  int i = thread_index();
  if (i % 3) return;
  cg::coalesced_group active = cg::coalesced_threads();
  int first = active.thread_rank() == 0 ? atomicAdd(count, active.size()) : 0;
  kept[active.shfl(first, 0) + active.thread_rank()] = i;
}

void aggregated_atomics() {
  Buffer<int> kept(100), count(1);
  compact<<<3, 100>>>(kept, count);
  std::vector<int> sorted = kept.read();
  std::sort(sorted.begin(), sorted.end());
  check::equal("aggregated atomics", sorted,
               check::tabulate<int>(100, [](int i) { return 3 * i; }));
}

// Tiles of several warps wait for each other by spinning on shared memory.
__global__ void wide_tiles(int* out) {
  __shared__ cg::block_tile_memory<256> memory;
  auto tile = cg::tiled_partition<128>(cg::this_thread_block(memory));
  int i = thread_index();
  int sum = cg::reduce(tile, i, cg::plus<int>());
  tile.sync();
  out[i] = sum + cg::inclusive_scan(tile, 1) + tile.shfl(i, 70);
}

void multi_warp_tiles() {
  Buffer<int> out(512);
  wide_tiles<<<2, 256>>>(out);
  check::each("tiles of four warps", out, [](int i) {
    int first = i / 128 * 128;
    return series(first, first + 128) + i % 128 + 1 + first + 70;
  });
}

__global__ void copy_together(const int* in, int* out) {
  __shared__ int staged[200];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, staged, in, sizeof staged);
  cg::wait(block);
  out[threadIdx.x] = staged[199 - threadIdx.x];
}

void group_copy() {
  Buffer<int> in(check::tabulate<int>(200, [](int i) { return 2 * i; })), out(64);
  copy_together<<<1, 64>>>(in, out);
  check::each("memcpy_async", out, [](int i) { return 2 * (199 - i); });
}

// In each round every thread takes over the value of a thread in the next block.
__global__ void rotate(int* values, int rounds) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank();
  values[i] = i;
  for (int round = 0; round < rounds; ++round) {
    grid.sync();
    int next = values[(i + blockDim.x + 1) % grid.size()];
    grid.sync();
    values[i] = next;
  }
}

void grid_sync() {
  int blocks = 12, threads = 80, rounds = 5;
  Buffer<int> values(blocks * threads);
  int* pointer = values;
  void* arguments[] = {&pointer, &rounds};
  CUDA(cudaLaunchCooperativeKernel(rotate, blocks, threads, arguments));
  check::each("grid sync", values,
              [=](int i) { return (i + rounds * (threads + 1)) % (blocks * threads); });
}

int main() {
  on_device<tile_sum<4>>("tiles of 4", [](int i) { return series(i / 4 * 4, i / 4 * 4 + 4); });
  on_device<tile_sum<32>>("tiles of 32", [](int i) { return series(i / 32 * 32, (i | 31) + 1); });
  on_device<tile_maximum>("maximum of floats", [](int i) { return 0.5f * (i | 15); });
  on_device<tile_scans>("scans", [](int i) { return 1000 * series(i / 8 * 8, i + 1) + i % 8; });
  on_device<nested_tiles>("nested tiles", [](int i) { return i & 4 ? -1 : 100 * (i | 3) + 10; });
  on_device<coalesced>("coalesced threads", [](int) { return 1; });
  on_device<labeled>("labeled partition",
                     [](int i) { return series(i / 32 * 32 + i % 32 % 5, (i | 31) + 1, 5); });
  on_device<binary>("binary partition",
                    [](int i) { return i % 32 < 10 ? 1000 + i % 32 : 2190 + i % 32; });
  aggregated_atomics();
  multi_warp_tiles();
  group_copy();
  grid_sync();
  return check::status();
}
