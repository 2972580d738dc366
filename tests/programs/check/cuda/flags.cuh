// Data that is handed over through a flag or under a lock.
#include <cuda/atomic>
#include <cuda/semaphore>

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

TWINS(volatile_flag_without_release, 2, 1) {
  volatile int* const ready = flags;
  if (blockIdx.x == 0) {
    out[0] = in[0];  // race
    if (mended) __threadfence();
    *ready = 1;
  } else {
    while (!*ready) continue;
    __threadfence();
    out[1] = out[0];  // race
  }
}

TWINS(atomic_flag_without_acquire, 2, 1) {
  if (blockIdx.x == 0) {
    out[0] = in[0];  // race
    __threadfence();
    atomicExch(flags, 1);
  } else {
    while (!atomicAdd(flags, 0)) continue;
    if (mended) __threadfence();
    out[1] = out[0];  // race
  }
}

TWINS(block_fence_between_blocks, 2, 1) {
  if (blockIdx.x == 0) {
    out[0] = in[0];  // race
    mended ? __threadfence() : __threadfence_block();
    atomicExch(flags, 1);
  } else {
    while (!atomicAdd(flags, 0)) continue;
    __threadfence();
    out[1] = out[0];  // race
  }
}

TWINS(data_after_the_fence, 2, 1) {
  if (blockIdx.x == 0) {
    if (!mended) __threadfence();
    out[0] = in[0];  // race
    if (mended) __threadfence();
    atomicExch(flags, 1);
  } else {
    while (!atomicAdd(flags, 0)) continue;
    __threadfence();
    out[1] = out[0];  // race
  }
}

TWINS(shared_flag_between_warps, 1, 64) {
  __shared__ int data;
  __shared__ volatile int ready;
  if (TID == 0) ready = 0;
  __syncthreads();
  if (TID == 32) {
    data = in[0];  // race
    if (mended) __threadfence_block();
    ready = 1;
  } else if (TID == 0) {
    while (!ready) continue;
    __threadfence_block();
    out[0] = data;  // race
  }
}

TWINS(last_block_sums, 8, 32) {
  __shared__ bool is_last;
  volatile int* const partial = out + 1;
  if (TID == 0) {
    partial[blockIdx.x] = in[GID];  // race
    if (mended) __threadfence();
    is_last = atomicInc(reinterpret_cast<unsigned*>(flags), gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  if (TID < gridDim.x) atomicAdd(out, partial[TID]);  // race
}

TWINS(leader_signals_before_its_block, 2, 64) {
  if (blockIdx.x == 0) {
    out[TID] = in[TID];  // race
    if (mended) __syncthreads();
    if (TID == 0) Flag(*flags).store(1, cuda::memory_order_release);
  } else {
    while (TID == 0 && !Flag(*flags).load(cuda::memory_order_acquire)) continue;
    __syncthreads();
    out[GID] = out[TID];  // race
  }
}

TWINS(relaxed_store, 2, 1) {
  if (blockIdx.x == 0) {
    out[0] = in[0];  // race
    Flag(*flags).store(1, mended ? cuda::memory_order_release : cuda::memory_order_relaxed);
  } else {
    while (!Flag(*flags).load(cuda::memory_order_acquire)) continue;
    out[1] = out[0];  // race
  }
}

TWINS(relaxed_load, 2, 1) {
  if (blockIdx.x == 0) {
    out[0] = in[0];  // race
    Flag(*flags).store(1, cuda::memory_order_release);
  } else {
    while (!Flag(*flags).load(cuda::memory_order_relaxed)) continue;
    if (mended) cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
    out[1] = out[0];  // race
  }
}

TWINS(waits_for_the_wrong_flag, 3, 1) {
  if (blockIdx.x < 2) {
    out[blockIdx.x] = in[blockIdx.x];  // race
    Flag(flags[blockIdx.x]).store(1);
  } else {
    Flag(flags[mended]).wait(0);
    out[2] = out[1];  // race
  }
}

TWINS(lock_without_fences, 4, 32) {
  if (TID != 0) return;
  while (atomicCAS(flags, 0, 1)) continue;
  if (mended) __threadfence();
  out[0] += in[GID];  // race
  if (mended) __threadfence();
  atomicExch(flags, 0);
}

TWINS(unlocked_too_soon, 4, 1) {
  while (Flag(*flags).exchange(1, cuda::memory_order_acquire)) continue;
  if (!mended) Flag(*flags).store(0, cuda::memory_order_release);
  out[0] += in[GID];  // race
  if (mended) Flag(*flags).store(0, cuda::memory_order_release);
}

TWINS(a_lock_for_each_block, 4, 32) {
  int* const lock = &flags[mended ? 0 : blockIdx.x];
  while (atomicCAS(lock, 0, 1)) continue;
  __threadfence();
  out[0] += in[GID];  // race
  __threadfence();
  atomicExch(lock, 0);
}

TWINS(ticket_lock, 4, 2) {
  Flag next(flags[0]), serving(flags[1]);
  const int ticket = next.fetch_add(1, cuda::memory_order_relaxed);
  while (serving.load(cuda::memory_order_acquire) != ticket) continue;
  out[0] += in[GID];  // race
  serving.store(ticket + 1, mended ? cuda::memory_order_release : cuda::memory_order_relaxed);
}

TWINS(hand_made_grid_barrier, 4, 64) {
  out[GID] = in[GID];  // race
  if (mended) __threadfence();
  __syncthreads();
  if (TID == 0) {
    atomicAdd(flags, 1);
    while (atomicAdd(flags, 0) < gridDim.x) continue;
  }
  __syncthreads();
  out[256 + GID] = out[255 - GID];  // race
}

QUIET(spin_lock_in_a_retry_loop, 2, 64) {
  for (bool done = false; !done;) {
    if (atomicExch(flags, 1)) continue;
    __threadfence();
    out[0] += in[GID], done = true;
    __threadfence();
    atomicExch(flags, 0);
  }
}

QUIET(spin_lock_in_shared_memory, 2, 64) {
  __shared__ int lock, total;
  if (TID == 0) lock = total = 0;
  __syncthreads();
  while (atomicCAS_block(&lock, 0, 1)) continue;
  __threadfence_block();
  total += in[GID];
  __threadfence_block();
  atomicExch_block(&lock, 0);
  __syncthreads();
  out[GID] = total;
}

QUIET(spin_lock_that_looks_first, 4, 32) {
  volatile int* const lock = flags;
  while (*lock || atomicCAS(flags, 0, 1)) __nanosleep(20);
  __threadfence();
  out[0] += in[GID];
  __threadfence();
  *lock = 0;
}

QUIET(spin_lock_for_a_whole_block, 4, 64) {
  while (TID == 0 && atomicCAS(flags, 0, 1)) continue;
  __threadfence();
  __syncthreads();
  out[TID] += in[GID];
  __syncthreads();
  __threadfence();
  if (TID == 0) atomicExch(flags, 0);
}

QUIET(spin_locks_for_buckets, 4, 64) {
  const int bucket = in[GID] % 5;
  while (atomicCAS(&flags[bucket], 0, 1)) continue;
  __threadfence();
  out[8 + bucket * 64 + out[bucket]++] = GID;
  __threadfence();
  atomicExch(&flags[bucket], 0);
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> turn(1);
QUIET(semaphore, 2, 8) {
  turn.acquire();
  out[0] += in[GID];
  turn.release();
}

// The value is its own flag.
QUIET(chained_scan, 8, 1) {
  volatile int* const sums = flags;
  int before = 0;
  while (blockIdx.x > 0 && !(before = sums[blockIdx.x - 1])) continue;
  sums[blockIdx.x] = before + in[blockIdx.x];
}
