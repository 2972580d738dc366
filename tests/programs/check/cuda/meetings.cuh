// Barriers and collectives that a thread misses, and threads that only exit before them.

TWINS(barrier_in_a_branch, 1, 64) {
  if (TID < 32) {
    flags[TID] = in[TID];
    if (!mended) __syncthreads();  // barrier
  }
  if (mended) __syncthreads();
  out[TID] = in[TID];
}

TWINS(barrier_in_a_branch_of_lanes, 1, 64) {
  if (mended || in[TID] % 2) __syncthreads();  // barrier
  out[TID] = TID;
}

TWINS(barrier_between_two_values, 1, 64) {
  __shared__ int s[64];
  int value = 0;
  if (TID < 48) s[TID] = in[TID];
  if (mended) __syncthreads();
  if (TID < 48) {
    if (!mended) __syncthreads();  // barrier
    value = s[47 - TID];
  }
  out[TID] = value;
}

TWINS(barrier_on_each_side, 1, 64) {
  if (TID < 32) {
    flags[TID] = in[TID];
    if (!mended) __syncthreads();  // barrier
    out[TID] = 1;
  } else {
    atomicAdd(&flags[64], 1);
    if (!mended) __syncthreads();  // barrier
    atomicAdd(&out[64], 1);
  }
}

TWINS(barrier_skipped_on_the_way_to_another, 1, 64) {
  if (mended || TID < 32) __syncthreads();  // barrier
  flags[TID] = in[TID];
  __syncthreads();  // barrier
  out[TID] = in[TID];
}

TWINS(barrier_in_an_uneven_loop, 1, 64) {
  const int count = in[99];
  int sum = 0;
  for (int i = TID; i < (mended ? 128 : count); i += 64) {
    sum += in[i];
    __syncthreads();  // barrier
  }
  out[TID] = sum;
}

TWINS(break_before_a_barrier, 1, 64) {
  int value = in[TID];
#pragma unroll 1
  for (int step = 0; step < 8; ++step) {
    if (!mended && value > 100) break;
    value *= 2;
    __syncthreads();  // barrier
  }
  out[TID] = value;
}

__device__ __noinline__ int settle(int value) {
  __syncthreads();  // barrier
  return value + 1;
}
TWINS(barrier_in_a_callee, 1, 64) {
  int value = settle(in[TID]);
  flags[TID] = value;
  if (mended || TID < 32) value = settle(value);
  out[TID] = in[TID] + value;
}

TWINS(barrier_within_a_reductions_branch, 1, 128) {
  __shared__ int s[128];
  s[TID] = in[TID];
  __syncthreads();
  for (int d = 64; d > 0; d /= 2) {
    if (TID < d) {
      s[TID] += s[TID + d];
      if (!mended) __syncthreads();  // barrier
    }
    if (mended) __syncthreads();
  }
  if (TID == 0) out[blockIdx.x] = s[0];
}

TWINS(barrier_skipped_by_idle_threads, 1, 64) {
  if (mended || TID < 32) __syncthreads();  // barrier
  if (TID == 0) out[blockIdx.x] = in[0];
}

TWINS(full_mask_in_the_last_branch, 1, 32) {
  if (TID < 16) out[TID] = __shfl_sync(mended ? 0xffff : 0xffffffff, in[TID], 0);  // barrier
}

TWINS(full_mask_in_a_branch, 1, 32) {
  int value = in[TID];
  if (TID < 16) value += __shfl_xor_sync(mended ? 0xffff : 0xffffffff, value, 1);  // barrier
  out[TID] = value;
}

TWINS(ballot_in_a_branch, 1, 32) {
  const unsigned inside = __ballot_sync(0xffffffff, TID < 20);
  if (TID < 20) flags[TID] = __ballot_sync(mended ? inside : 0xffffffff, in[TID] % 2);  // barrier
  out[TID] = in[TID];
}

TWINS(warp_barrier_in_a_branch, 1, 32) {
  if (TID % 2) __syncwarp(mended ? 0xaaaaaaaa : 0xffffffff);  // barrier
  out[TID] = in[TID];
}

TWINS(shuffle_from_an_exited_lane, 1, 32) {
  if (!mended && TID >= 20) return;
  int sum = TID < 20 ? in[TID] : 0;
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(0xffffffff, sum, d);  // barrier
  if (TID == 0) out[0] = sum;
}

TWINS(lane_outside_its_mask, 1, 32) {
  if (TID < 17) out[TID] = __any_sync(mended ? 0x1ffff : 0xffff, in[TID] > 3);  // barrier
}

QUIET(exit_before_a_barrier, 2, 64) {
  __shared__ int s[64];
  if (GID >= 100) return;
  s[TID] = in[GID];
  __syncthreads();
  out[GID] = s[TID ^ 1];
}

QUIET(exit_after_writing_a_result, 2, 64) {
  __shared__ int s[64];
  if (GID >= 100) {
    out[GID] = -1;
    return;
  }
  s[TID] = in[GID];
  __syncthreads();
  out[GID] = s[TID ^ 1];
}

QUIET(exit_after_writing_for_others, 1, 128) {
  __shared__ int s[128];
  s[TID] = in[TID];
  if (TID >= 40) return;
  __syncthreads();
  out[TID] = s[TID + 64];
}

QUIET(exit_after_counting, 1, 64) {
  if (in[TID] % 2) {
    atomicAdd(&flags[0], 1);
    return;
  }
  out[TID] = in[TID];
  __syncthreads();
  atomicAdd(&flags[1], 1);
}

QUIET(exit_as_a_reduction_narrows, 1, 128) {
  __shared__ int s[128];
  s[TID] = in[TID];
  for (int d = 64; d > 0; d /= 2) {
    __syncthreads();
    if (TID >= d) return;
    s[TID] += s[TID + d];
  }
  out[0] = s[0];
}

QUIET(exit_from_a_loop_with_a_result, 1, 64) {
  int value = in[TID];
  for (int step = 0; step < in[7]; ++step) {
    if (value > 100) {
      out[TID] = -step;
      return;
    }
    value *= 2;
    __syncthreads();
  }
  out[TID] = value;
}

QUIET(exit_with_the_same_result, 2, 64) {
  __shared__ int s[64];
  const int i = GID;
  if (i >= 100) {
    flags[i] = 1;
    return;
  }
  s[TID] = in[i];
  __syncthreads();
  out[i] = s[TID ^ 1];
  flags[i] = 1;
}

QUIET(exit_after_a_barrier_in_a_loop, 1, 64) {
  int value = in[TID];
  for (int step = 0; step < 6; ++step) {
    __syncthreads();
    value *= in[1];
    if (value > 100) {
      flags[TID] = step;
      return;
    }
  }
  out[TID] = value;
}

QUIET(exit_at_either_of_two_checks, 1, 64) {
  int* const result = &out[TID];
  if (TID >= 60) {
    *result = -1;
    return;
  }
  __syncthreads();
  const int value = in[TID];
  if (value % 2) {
    *result = -1;
    return;
  }
  __syncthreads();
  *result = value;
}

QUIET(exit_through_a_macro, 2, 64) {
  RETURN_BEYOND(100);
  __syncthreads();
  out[GID] = in[GID];
}

QUIET(exit_by_falling_off_the_end, 2, 64) {
  __shared__ int s[64];
  if (GID < 100) {
    s[TID] = in[GID];
    __syncthreads();
    out[GID] = s[TID ^ 1];
  }
}

QUIET(exit_before_a_vote, 2, 64) {
  if (GID >= 100) return;
  __syncwarp();
  out[GID] = __ballot_sync(0xffffffff, in[GID] % 2) + __shfl_sync(0xffffffff, in[GID], 0);
}

QUIET(barrier_in_a_branch_of_blocks, 2, 64) {
  if (blockIdx.x == 0) __syncthreads();
  out[GID] = in[GID];
}

QUIET(sum_of_a_partial_warp, 1, 32) {
  const int count = in[19];
  const unsigned inside = __ballot_sync(0xffffffff, TID < count);
  if (TID >= count) return;
  int sum = in[TID];
  for (int d = 16; d > 0; d /= 2) {
    const int other = __shfl_down_sync(inside, sum, d);
    if (TID + d < count) sum += other;
  }
  out[TID] = sum;
}

QUIET(sum_of_a_small_block, 1, 20) {
  int sum = in[TID];
  for (int d = 16; d > 0; d /= 2) {
    const int other = __shfl_down_sync(0xffffffff, sum, d);
    if (TID + d < blockDim.x) sum += other;
  }
  out[TID] = sum;
}
