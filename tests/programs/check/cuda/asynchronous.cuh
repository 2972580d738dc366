// Asynchronous copies, and barriers in shared memory.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/ptx>

#pragma nv_diag_suppress static_var_with_dynamic_init
using Barrier = cuda::barrier<cuda::thread_scope_block>;

TWINS(copy_not_awaited, 2, 64) {
  __shared__ int s[64];
  __pipeline_memcpy_async(&s[TID], &in[GID], 4);  // race
  __pipeline_commit();
  if (mended) __pipeline_wait_prior(0);
  __syncthreads();
  out[GID] = s[TID];  // race
}

TWINS(copy_awaited_by_its_thread_only, 2, 64) {
  __shared__ int s[64];
  __pipeline_memcpy_async(&s[TID], &in[GID], 4);  // race
  __pipeline_commit();
  __pipeline_wait_prior(0);
  if (mended) __syncthreads();
  out[GID] = s[63 - TID];  // race
}

TWINS(one_group_too_many_left, 1, 64) {
  __shared__ int4 s[2][64];
  for (int stage = 0; stage < 2; ++stage) {
    __pipeline_memcpy_async(&s[stage][TID], &in[stage * 256 + TID * 4], 16);  // race
    __pipeline_commit();
  }
  __pipeline_wait_prior(mended ? 1 : 2);
  out[TID] = s[0][TID].w;  // race
  __pipeline_wait_prior(0);
  out[TID] += s[1][TID].x;
}

TWINS(stage_refilled_while_read, 1, 64) {
  __shared__ int s[64];
  auto pipe = cuda::make_pipeline();
  for (int step = 0; step < in[2]; ++step) {
    pipe.producer_acquire();
    cuda::memcpy_async(&s[TID], &in[step * 64 + TID], sizeof(int), pipe);  // race
    pipe.producer_commit();
    pipe.consumer_wait();
    __syncthreads();
    out[TID] += s[63 - TID];  // race
    if (mended) __syncthreads();
    pipe.consumer_release();
  }
}

TWINS(stage_released_early, 1, 64) {
  __shared__ int s[2][64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  const auto block = cooperative_groups::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  for (int step = 0, fetched = 0; step < 6; ++step) {
    for (; fetched < 6 && fetched < step + 2; ++fetched) {
      pipe.producer_acquire();
      cuda::memcpy_async(block, s[fetched % 2], &in[fetched * 64], sizeof s[0], pipe);  // race
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    if (!mended) pipe.consumer_release();
    out[TID] += s[step % 2][63 - TID];  // race
    if (mended) pipe.consumer_release();
  }
}

TWINS(group_copy_not_awaited, 2, 64) {
  __shared__ alignas(16) int s[256];
  const auto block = cooperative_groups::this_thread_block();
  cooperative_groups::memcpy_async(block, s, in, sizeof s);  // race
  mended ? cooperative_groups::wait(block) : block.sync();
  out[GID] = s[255 - TID];  // race
}

TWINS(read_between_arrive_and_wait, 1, 64) {
  __shared__ int s[64];
  __shared__ Barrier gate;
  if (TID == 0) init(&gate, blockDim.x);
  __syncthreads();
  s[TID] = in[TID];  // race
  auto token = gate.arrive();
  if (mended) gate.wait(std::move(token));
  out[TID] = s[63 - TID];  // race
  if (!mended) gate.wait(std::move(token));
}

TWINS(write_between_arrive_and_wait, 1, 64) {
  __shared__ int s[64];
  __shared__ Barrier gate;
  if (TID == 0) init(&gate, blockDim.x);
  __syncthreads();
  if (mended) s[TID] = in[TID];
  auto token = gate.arrive();
  if (!mended) s[TID] = in[TID];  // race
  gate.wait(std::move(token));
  out[TID] = s[63 - TID];  // race
}

TWINS(copy_on_a_barrier_not_awaited, 2, 64) {
  __shared__ alignas(16) int s[256];
  __shared__ Barrier gate;
  const auto block = cooperative_groups::this_thread_block();
  if (TID == 0) init(&gate, blockDim.x);
  block.sync();
  cuda::memcpy_async(block, s, in, cuda::aligned_size_t<16>(sizeof s), gate);  // race
  mended ? gate.arrive_and_wait() : block.sync();
  out[GID] = s[255 - TID];  // race
}

QUIET(producer_and_consumer_warps, 1, 64) {
  __shared__ int s[2][32];
  __shared__ Barrier empty[2], full[2];
  if (TID < 2) init(&empty[TID], 64), init(&full[TID], 64);
  __syncthreads();
  if (TID >= 32) (void)empty[0].arrive(), (void)empty[1].arrive();
  for (int step = 0; step < 6; ++step) {
    if (TID < 32) {
      empty[step % 2].arrive_and_wait();
      s[step % 2][TID] = in[step * 32 + TID];
      (void)full[step % 2].arrive();
    } else {
      full[step % 2].arrive_and_wait();
      out[TID] += s[step % 2][63 - TID];
      (void)empty[step % 2].arrive();
    }
  }
}

#if __CUDA_ARCH_LIST__ >= 900
TWINS(bulk_load_not_awaited, 2, 64) {
  __shared__ alignas(16) int s[256];
  __shared__ Barrier gate;
  if (TID == 0) init(&gate, blockDim.x);
  __syncthreads();
  for (int step = 0; step < 3; ++step) {
    const cuda::aligned_size_t<16> size(sizeof s);
    if (TID == 0) cuda::device::memcpy_async_tx(s, &in[step * 256], size, gate);  // race
    auto token = cuda::device::barrier_arrive_tx(gate, 1, TID == 0 ? sizeof s : 0);
    if (mended) gate.wait(std::move(token));
    out[GID] += s[255 - TID];  // race
    if (!mended) gate.wait(std::move(token));
    __syncthreads();
  }
}

TWINS(bulk_store_overwritten, 1, 64) {
  namespace ptx = cuda::ptx;
  __shared__ alignas(16) int s[64];
  for (int step = 0; step < 2; ++step) {
    s[TID] = in[step * 64 + TID];  // race
    ptx::fence_proxy_async();
    __syncthreads();
    if (TID == 0) {
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, &out[step * 64], s, 256);  // race
      ptx::cp_async_bulk_commit_group();
      if (mended) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
    }
    __syncthreads();
  }
}
#endif
