// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

TWINS(tile_too_small, 1, 64) {
  __shared__ int s[64];
  s[TID] = in[TID];  // race
  cg::tiled_partition<mended ? 16 : 8>(cg::this_thread_block()).sync();
  out[TID] = s[TID ^ 8];  // race
}

TWINS(tile_for_a_block, 1, 128) {
  __shared__ int sums[4];
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const int sum = cg::reduce(warp, in[TID], cg::plus<int>());
  if (warp.thread_rank() == 0) sums[warp.meta_group_rank()] = sum;  // race
  mended ? block.sync() : warp.sync();
  if (TID == 0) out[0] = sums[0] + sums[1] + sums[2] + sums[3];  // race
}

TWINS(coalesced_group_not_synchronised, 1, 32) {
  __shared__ int s[32];
  if (in[TID] % 2) return;
  const auto active = cg::coalesced_threads();
  s[active.thread_rank()] = in[TID];  // race
  if (mended) active.sync();
  out[TID] = s[active.size() - 1 - active.thread_rank()];  // race
}

template <bool mended>
__global__ void grid_not_synchronised(BUFFERS) {
  for (int step = 0; step < 2; ++step) {
    flags[GID] = in[GID] + step;  // race
    mended ? cg::this_grid().sync() : cg::this_thread_block().sync();
    out[GID] += flags[255 - GID];  // race
    cg::this_grid().sync();
  }
}
HOST(grid_not_synchronised) {
  void* arguments[] = {&in, &out, &flags};
  cudaLaunchCooperativeKernel(grid_not_synchronised<mended>, 4, 64, arguments);
}

QUIET(aggregated_append, 2, 64) {
  if (in[GID] % 3 == 0) return;
  const auto active = cg::coalesced_threads();
  int start = 0;
  if (active.thread_rank() == 0) start = atomicAdd(flags, active.size());
  out[active.shfl(start, 0) + active.thread_rank()] = in[GID];
}

QUIET(tiles_of_several_warps, 2, 128) {
  __shared__ cg::block_tile_memory<128> scratch;
  __shared__ int s[128];
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block(scratch));
  s[TID] = cg::inclusive_scan(tile, in[GID]);
  tile.sync();
  out[GID] = cg::reduce(tile, s[TID ^ 32], cg::plus<int>());
}

QUIET(groups_by_label, 1, 64) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto alike = cg::labeled_partition(warp, in[TID] % 3);
  out[TID] = cg::reduce(alike, in[TID], cg::plus<int>());
}
