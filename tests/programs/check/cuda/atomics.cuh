// Atomics, their scopes, and plain accesses among them.
#include <cuda_fp16.h>

#include <cuda/atomic>

TWINS(plain_counter, 2, 64) {
  if (mended) atomicAdd(out, in[GID]);
  if (!mended) out[0] += in[GID];  // race
}

// Every thread reads 0 and writes 1.
TWINS(plain_increment_in_a_warp, 1, 32) {
  if (mended) atomicAdd(out, 1);
  if (!mended) ++out[0];  // race
}

TWINS(plain_maximum, 4, 32) {
  if (TID != 0) return;
  if (mended) atomicMax(out, in[GID]);
  if (!mended && in[GID] > out[0]) out[0] = in[GID];  // race
}

TWINS(bins_cleared_late, 2, 128) {
  __shared__ int bins[16];
  if (TID < 16) bins[TID] = 0;  // race
  if (mended) __syncthreads();
  atomicAdd(&bins[in[GID] % 16], 1);  // race
  __syncthreads();
  if (TID < 16) atomicAdd(&out[TID], bins[TID]);
}

TWINS(bins_read_early, 2, 128) {
  __shared__ int bins[16];
  if (TID < 16) bins[TID] = 0;
  __syncthreads();
  atomicAdd(&bins[in[GID] % 16], 1);  // race
  if (mended) __syncthreads();
  if (TID < 16) out[blockIdx.x * 16 + TID] = bins[TID];  // race
}

TWINS(total_cleared_in_kernel, 4, 64) {
  if (!mended && GID == 0) out[0] = 0;  // race
  __syncthreads();
  atomicAdd(out, in[GID]);  // race
}

TWINS(counter_read_back, 2, 64) {
  int slot = atomicAdd(flags, 1);  // race
  if (!mended) slot = flags[0];    // race
  out[GID] = slot;
}

TWINS(block_atomic_in_a_grid, 4, 64) {
  mended ? atomicAdd(out, 1) : atomicAdd_block(out, 1);  // race
}

TWINS(block_scope_in_a_grid, 4, 64) {
  constexpr auto scope = mended ? cuda::thread_scope_device : cuda::thread_scope_block;
  cuda::atomic_ref<int, scope>(*out).fetch_add(1, cuda::memory_order_relaxed);  // race
}

QUIET(every_atomic, 4, 64) {
  const int value = in[GID];
  atomicAdd(&out[0], value), atomicSub(&out[0], 1), atomicMin(&out[1], value);
  atomicMax(&out[1], value), atomicOr(&out[2], value), atomicXor(&out[2], value);
  atomicExch(&out[3], value), atomicCAS(&out[3], value, 0), atomicAdd_system(&out[0], 1);
  atomicAdd(reinterpret_cast<float*>(&out[4]), 1.f);
  atomicAdd(reinterpret_cast<double*>(&out[6]), 1.);
  atomicAdd(reinterpret_cast<__half*>(&out[8]) + TID % 2, __float2half(1));
  atomicAdd_block(&out[16 + blockIdx.x], 1);
}

QUIET(append_to_a_queue, 4, 64) {
  if (in[GID] % 3) out[atomicAdd(flags, 1)] = in[GID];
}

QUIET(hash_table, 4, 64) {
  for (int slot = in[GID] * 7 % 100;; ++slot) {
    if (atomicCAS(&flags[slot], 0, in[GID]) != 0) continue;
    out[slot] = GID;
    break;
  }
}

QUIET(swap_loop_on_float, 4, 64) {
  int old = *out, assumed;
  do {
    assumed = old;
    old = atomicCAS(out, assumed, __float_as_int(fmaxf(in[GID], __int_as_float(assumed))));
  } while (assumed != old);
}

__device__ void raise_to(float* place, float value) {
  float seen = *place;
  while (seen < value) {
    const int expected = __float_as_int(seen);
    const int found = atomicCAS(reinterpret_cast<int*>(place), expected, __float_as_int(value));
    if (found == expected) break;
    seen = __int_as_float(found);
  }
}
QUIET(swap_loop_with_early_exit, 4, 64) { raise_to(reinterpret_cast<float*>(out), in[GID]); }

QUIET(swap_loop_on_double, 4, 64) {
  auto* const word = reinterpret_cast<unsigned long long*>(out);
  unsigned long long old = *word, assumed;
  do {
    assumed = old;
    old = atomicCAS(word, assumed, __double_as_longlong(__longlong_as_double(assumed) + in[GID]));
  } while (assumed != old);
}

QUIET(swap_loop_on_half, 4, 64) {
  auto* const bits = reinterpret_cast<unsigned short*>(out) + TID % 3;
  unsigned short old = *bits, assumed;
  do {
    assumed = old;
    const __half sum = __hadd(__ushort_as_half(assumed), __float2half(1));
    old = atomicCAS(bits, assumed, __half_as_ushort(sum));
  } while (assumed != old);
}

QUIET(swap_loop_on_byte, 4, 64) {
  const size_t address = reinterpret_cast<size_t>(out) + in[GID] % 7;
  auto* const word = reinterpret_cast<unsigned*>(address & ~size_t{3});
  const unsigned shift = address % 4 * 8;
  unsigned old = *word, assumed;
  do {
    assumed = old;
    const unsigned byte = (assumed >> shift) + 1 & 0xff;
    old = atomicCAS(word, assumed, assumed & ~(0xffu << shift) | byte << shift);
  } while (assumed != old);
}

QUIET(library_atomics_of_all_sizes, 2, 64) {
  using cuda::atomic_ref;
  constexpr auto device = cuda::thread_scope_device;
  atomic_ref<float, device>(reinterpret_cast<float&>(out[0])).fetch_max(in[GID]);
  atomic_ref<double, device>(reinterpret_cast<double&>(out[2])).fetch_add(1);
  atomic_ref<char, device>(reinterpret_cast<char*>(&out[4])[TID % 3]).fetch_add(1);
  if (GID == 0) reinterpret_cast<char*>(&out[4])[3] = 1;
}
