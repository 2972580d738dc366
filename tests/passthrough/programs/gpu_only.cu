// Kernels that only a GPU can run. They are built for sm_90a and sm_100a, and never launched.
#include <cooperative_groups.h>
#include <cuda.h>

#include <cstdint>

namespace cg = cooperative_groups;

__device__ uint32_t in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void await(uint32_t barrier, uint32_t phase) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
      "@!done bra again; }" ::"r"(barrier),
      "r"(phase)
      : "memory");
}

#if __CUDA_ARCH__ < 1000
// One warpgroup fetches tiles, and gives its registers to two that multiply them.
extern "C" __global__ __launch_bounds__(384,
                                        1) void specialised(const __grid_constant__ CUtensorMap map,
                                                            float* out, int turns) {
  __shared__ alignas(1024) uint16_t tile[64 * 64];
  __shared__ uint64_t barriers[2];
  const uint32_t full = in_shared(barriers), empty = full + 8;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(full));
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 256;" ::"r"(empty));
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
    asm volatile("fence.proxy.async;");
  }
  __syncthreads();
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    for (int turn = 0; turn < turns && threadIdx.x == 0; ++turn) {
      await(empty, ~turn & 1);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 8192;" ::"r"(full));
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%0], [%1, {%2, %3}], [%4];" ::"r"(in_shared(tile)),
          "l"(&map), "r"(turn * 64), "r"(blockIdx.x * 64), "r"(full)
          : "memory");
    }
    return;
  }
  asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
  float sums[4] = {};
  const uint64_t matrix = in_shared(tile) >> 4 | uint64_t{64} << 32 | uint64_t{1} << 62;
  for (int turn = 0; turn < turns; ++turn) {
    await(full, turn & 1);
    asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, "
          "0;"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "l"(matrix + 2 * k));
    }
    asm volatile("wgmma.commit_group.sync.aligned;");
    out[turn * 384 + threadIdx.x] = tile[threadIdx.x];  // while the products are under way
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty) : "memory");
  }
  for (int i = 0; i < 4; ++i) out[threadIdx.x * 4 + i] = sums[i];
}
#endif

extern "C" __global__ void copies(const __grid_constant__ CUtensorMap map, CUtensorMap* other,
                                  float* data, int size) {
  __shared__ alignas(128) float tile[1024];
  __shared__ alignas(128) CUtensorMap draft;
  __shared__ uint64_t barrier;
  const uint32_t to = in_shared(tile), done = in_shared(&barrier);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(data), "r"(size));
  asm volatile("cp.async.bulk.prefetch.tensor.1d.L2.global [%0, {%1}];" ::"l"(&map), "r"(size));
  asm volatile(
      "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];" ::"l"(&map),
      "r"(size), "r"(to));
  asm volatile(
      "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {%1}], [%2];" ::"l"(
          &map),
      "r"(size), "r"(to));
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(data),
      "r"(to), "r"(size));
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1], %2, [%3], %4;" ::"r"(to),
      "l"(data), "r"(size), "r"(done), "h"(short{3}));
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 64, "
      "[%2];" ::"r"(to),
      "r"(to + 64), "r"(done));
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;");
  asm volatile("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;" ::"r"(
                   in_shared(&draft)),
               "l"(data));
  asm volatile(
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
      " [%0], [%1], 128;" ::"l"(other),
      "r"(in_shared(&draft)));
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(other));
}

extern "C" __global__ __cluster_dims__(2) void neighbours(int* out) {
  __shared__ int own[64];
  __shared__ uint64_t barrier;
  const cg::cluster_group cluster = cg::this_cluster();
  own[threadIdx.x] = threadIdx.x;
  cluster.sync();
  int* const theirs = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
  atomicAdd(theirs + threadIdx.x, 1);
  uint32_t word, done, value, is_chosen;
  asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(word) : "r"(in_shared(own + threadIdx.x)));
  asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(done) : "r"(in_shared(&barrier)));
  asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(value) : "r"(word));
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(word),
      "r"(value), "r"(done));
  asm volatile(
      "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], 1, "
      "[%1];" ::"r"(word),
      "r"(done));
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(done));
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(is_chosen));
  cluster.sync();
  if (is_chosen) out[blockIdx.x] = theirs[1];
}

extern "C" __global__ void across_gpus(float* all, float* out) {
  float sum;
  asm volatile("griddepcontrol.wait;");
  asm volatile("multimem.ld_reduce.relaxed.sys.global.add.f32 %0, [%1];" : "=f"(sum) : "l"(all));
  asm volatile("multimem.st.relaxed.sys.global.f32 [%0], %1;" ::"l"(all + threadIdx.x), "f"(sum));
  asm volatile("multimem.red.relaxed.sys.global.add.f32 [%0], %1;" ::"l"(all), "f"(sum));
  asm volatile("red.global.add.v4.f32 [%0], {%1, %1, %1, %1};" ::"l"(out), "f"(sum));
  out[threadIdx.x] = sum;
}

#if __CUDA_ARCH__ >= 1000
extern "C" __global__ void tensor_memory(float* out, uint64_t matrix, uint32_t shape) {
  __shared__ uint32_t place;
  __shared__ alignas(16) uint64_t barrier, zeros[8], answer[2];
  const uint32_t done = in_shared(&barrier);
  asm volatile(
      "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(in_shared(&place))
      : "memory");
  asm volatile("st.bulk.weak.shared::cta [%0], 64, 0;" ::"r"(in_shared(zeros)));
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %1, %2, 0;" ::"r"(place),
                 "l"(matrix), "r"(shape));
    asm volatile(
        "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(done));
    asm volatile(
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128"
        " [%0], [%1];" ::"r"(in_shared(answer)),
        "r"(done));
  }
  await(done, 0);
  uint32_t sum, low, high;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(sum) : "r"(place));
  asm volatile("tcgen05.wait::ld.sync.aligned;");
  asm volatile("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%0, %1}, [%2];"
               : "=r"(low), "=r"(high)
               : "r"(in_shared(zeros)));
  asm volatile(
      "st.global.v8.b32 [%0], {%1, %2, %3, %1, %2, %3, %1, %2};" ::"l"(out + 8 * threadIdx.x),
      "r"(sum), "r"(low), "r"(high));
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(place));
}
#endif
