// Races that a barrier, or a place of one's own, would mend.

TWINS(reverse, 2, 128) {
  __shared__ int s[128];
  s[TID] = in[GID];  // race
  if (mended) __syncthreads();
  out[GID] = s[127 - TID];  // race
}

// The first warp runs first, so the result is right.
TWINS(broadcast_from_first_warp, 2, 128) {
  __shared__ int scale;
  if (TID == 0) scale = in[blockIdx.x];  // race
  if (mended) __syncthreads();
  if (TID >= 32) out[GID] = in[GID] * scale;  // race
}

TWINS(broadcast_from_last_warp, 2, 128) {
  __shared__ int scale;
  if (TID == 127) scale = in[blockIdx.x];  // race
  if (mended) __syncthreads();
  if (TID < 32) out[GID] = in[GID] * scale;  // race
}

TWINS(tile_overwritten_in_loop, 2, 64) {
  __shared__ int tile[64];
  int sum = 0;
  for (int step = 0; step < in[3]; ++step) {
    tile[TID] = in[step * 64 + TID];  // race
    __syncthreads();
    for (int k = 0; k < 64; ++k) sum += tile[k] * (k + TID);  // race
    if (mended) __syncthreads();
  }
  out[GID] = sum;
}

TWINS(scan_in_place, 1, 128) {
  __shared__ int s[128];
  s[TID] = in[TID];
  __syncthreads();
  for (int d = 1; d < 128; d *= 2) {
    const int left = TID >= d ? s[TID - d] : 0;  // race
    if (mended) __syncthreads();
    s[TID] += left;  // race
    __syncthreads();
  }
  out[TID] = s[TID];
}

TWINS(transpose, 1, dim3(16, 16)) {
  __shared__ int tile[16][17];
  const int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[y * 16 + x];  // race
  if (mended) __syncthreads();
  out[y * 16 + x] = tile[x][y];  // race
}

TWINS(halo_loaded_late, 2, 64, 65 * sizeof(int)) {
  extern __shared__ int row[];
  row[TID] = in[GID];
  __syncthreads();
  if (TID == 0) row[64] = in[GID + 64];  // race
  if (mended) __syncthreads();
  out[GID] = row[TID] + row[TID + 1];  // race
}

TWINS(storage_reused, 1, 64) {
  __shared__ int s[64];
  s[TID] = in[TID];
  __syncthreads();
  const int first = s[0];  // race
  if (mended) __syncthreads();
  s[TID] = first + TID + 7;  // race
  __syncthreads();
  out[TID] = s[63 - TID];
}

TWINS(warp_barrier_for_a_block, 1, 64) {
  __shared__ int s[64];
  s[TID] = in[TID];  // race
  mended ? __syncthreads() : __syncwarp();
  out[TID] = s[TID ^ 32];  // race
}

TWINS(fence_for_a_barrier, 1, 64) {
  __shared__ int s[64];
  s[TID] = in[TID];  // race
  mended ? __syncthreads() : __threadfence_block();
  out[TID] = s[TID ^ 32];  // race
}

TWINS(neighbour_in_warp, 1, 32) {
  __shared__ int s[32];
  s[TID] = in[TID];  // race
  if (mended) __syncwarp();
  out[TID] = s[TID ^ 1];  // race
}

TWINS(half_warp_barrier, 1, 32) {
  __shared__ int s[32];
  s[TID] = in[TID];  // race
  __syncwarp(mended ? 0xffffffff : TID < 16 ? 0x0000ffff : 0xffff0000);
  out[TID] = s[31 - TID];  // race
}

TWINS(volatile_warp_sum, 1, 32) {
  __shared__ volatile int s[64];
  s[TID] = in[TID], s[TID + 32] = 0;
  __syncwarp();
  for (int d = 16; d > 0; d /= 2) {
    const int sum = s[TID] + s[TID + d];  // race
    if (mended) __syncwarp();
    s[TID] = sum;  // race
    if (mended) __syncwarp();
  }
  if (TID == 0) out[0] = s[0];
}

TWINS(volatile_warp_maximum, 1, 32) {
  __shared__ volatile int s[32];
  s[TID] = in[TID];
  __syncwarp();
  for (int d = 16; d > 0; d /= 2) {
    if (TID < d && s[TID + d] > s[TID]) s[TID] = s[TID + d];  // race
    if (mended) __syncwarp();
  }
  if (TID == 0) out[0] = s[0];
}

TWINS(lanes_store_to_one_word, 1, 32) {
  __shared__ int s[32];
  s[mended ? TID : TID / 2] = in[TID];  // race
  __syncthreads();
  out[TID] = s[TID / 2];
}

TWINS(branches_store_to_one_word, 1, 64) {
  if (TID == 0) out[0] = in[0];  // race
  if (mended) __syncthreads();
  if (TID == 40) out[0] = in[1];  // race
}

TWINS(block_index_forgotten, 4, 64) {
  out[mended ? GID : TID] = in[GID];  // race
}

TWINS(stencil_in_place, 4, 64) {
  int* const next = mended ? flags : out;
  const int right = out[GID + 1];  // race
  next[GID] = right + in[GID];     // race
}

TWINS(block_barrier_for_a_grid, 2, 64) {
  flags[GID] = in[GID];  // race
  __syncthreads();
  out[GID] = flags[GID ^ (mended ? 32 : 64)];  // race
}

TWINS(global_scratch_in_block, 1, 128) {
  flags[TID] = in[TID];  // race
  if (mended) __syncthreads();
  out[TID] = flags[127 - TID];  // race
}

TWINS(chunks_overlap_by_one, 2, 32) {
  for (int i = 0; i < 8 + !mended; ++i) out[GID * 8 + i] = GID + 1;  // race
}

TWINS(byte_within_a_word, 1, 64) {
  __shared__ int s[16];
  reinterpret_cast<char*>(s)[TID] = TID;  // race
  if (mended) __syncthreads();
  out[TID] = s[15 - TID / 4];  // race
}

TWINS(bit_fields_share_a_word, 1, 2) {
  struct Packed {
    unsigned low : 4, : mended ? 0 : 1, high : 4;
  };
  Packed& packed = *reinterpret_cast<Packed*>(out);
  TID ? packed.high = in[1] : packed.low = in[0];  // race
}

__device__ int last_block_seen;
TWINS(device_variable, 4, 32) {
  if (TID == 0 && (!mended || blockIdx.x == 0)) last_block_seen = blockIdx.x + 1;  // race
}

__device__ __noinline__ void put(int* place, int value) {
  *place = value;  // race
}
TWINS(store_in_callee, 1, 64) {
  __shared__ int s[64];
  put(&s[TID], in[TID]);
  if (mended) __syncthreads();
  out[TID] = s[63 - TID];  // race
}

TWINS(named_barrier_of_other_warps, 1, 128) {
  __shared__ int s[128];
  s[TID] = in[TID];  // race
  asm volatile("bar.sync %0, 64;" ::"r"(1 + TID / 64) : "memory");
  out[TID] = s[TID ^ (mended ? 32 : 64)];  // race
}

TWINS(producer_arrives_early, 1, 64) {
  __shared__ int s[32];
  if (TID < 32) {
    if (!mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    s[TID] = in[TID];  // race
    if (mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[TID] = s[TID - 32];  // race
  }
}

TWINS(all_raise_a_flag, 2, 64) {
  if (in[GID] % 3) return;
  if (mended) atomicExch(flags, 1);
  if (!mended) flags[0] = 1;  // same_value
}

TWINS(all_clear_a_counter, 1, 64) {
  __shared__ int total;
  if (!mended || TID == 0) total = 0;  // same_value
  __syncthreads();
  atomicAdd(&total, in[TID]);
  __syncthreads();
  out[TID] = total;
}

TWINS(all_store_the_result, 1, 64) {
  __shared__ int s[64];
  s[TID] = in[TID];
  __syncthreads();
  if (!mended || TID == 0) out[0] = s[3] + s[40];  // same_value
}

QUIET(lone_thread_uses_a_shared_word, 2, 64) {
  __shared__ volatile int word;
  if (TID == 5) {
    word = 0;
    for (int i = 0; i < in[7]; ++i) word = word + in[i];
    out[blockIdx.x] = word;
  }
}

QUIET(lone_thread_across_branches, 2, 64) {
  __shared__ int word;
  if (TID == 0) word = in[0];
  out[GID] = in[GID];
  for (int i = 0; i < in[2]; ++i) {
    if (TID == 0) word += out[GID] * i;
    flags[GID] += i;
  }
  if (TID == 0) flags[GID] = word;
}

// Compilers move these loads out of their conditions, so that every thread makes them.
QUIET(lone_thread_chooses, 2, 64) {
  __shared__ int word;
  if (TID == 0) word = in[0];
  flags[GID] = 1;
  __threadfence();
  out[GID] = TID == 0 ? word : 0;
}

QUIET(lone_thread_keeps_a_total, 2, 64) {
  __shared__ int total;
  const int count = in[9];
  if (TID == 0) total = 0;
  for (int i = 0; i < count; ++i) {
    flags[i * 128 + GID] = i;
    if (TID == 0) total += in[i];
  }
  if (TID == 0) out[GID] = total;
}

QUIET(lone_thread_named_by_data, 2, 64) {
  __shared__ float word;
  const int owner = in[40], count = in[9];
  float sum = 0;
  if (TID == owner) word = in[0];
  __threadfence_block();
  for (int i = 0; i < count; ++i) {
    if (TID == owner) sum += word * i;
  }
  out[GID] = sum;
}

QUIET(lone_thread_keeps_a_maximum, 2, 64) {
  __shared__ int best, place;
  const bool is_leader = TID == 63;
  if (is_leader) best = place = 0;
  for (int i = 0, count = in[9]; i < count; ++i) {
    const int value = in[i] * 7 % 5;
    if (is_leader && value > best) best = value, place = i;
    flags[GID] += value;
  }
  out[GID] = is_leader ? best + place : -1;
}

TWINS(shared_word_hoisted_from_a_loop, 2, 64) {
  __shared__ int scale;
  const int count = in[999];
  if (TID == 0) scale = in[1];  // race
  mended ? __syncthreads() : __threadfence_block();
  for (int i = GID; i < count; i += 128) out[i] = in[i] * scale;  // race
}

TWINS(shared_word_chosen_by_data, 1, 64) {
  __shared__ int limit;
  if (TID == 0) limit = in[20];  // race
  mended ? __syncthreads() : __threadfence_block();
  out[TID] = in[TID] > 3 ? limit : 0;  // race
}

TWINS(shared_word_chosen_by_the_first, 1, 64) {
  __shared__ int last;
  if (TID == 63) last = in[20];  // race
  mended ? __syncthreads() : __threadfence_block();
  out[TID] = TID == 0 ? last : 0;  // race
}

QUIET(word_of_the_first_warp, 2, 128) {
  __shared__ int word;
  if (TID == 0) word = in[1];
  __syncwarp();
  out[GID] = in[GID] + (TID < 32 ? word : 0);
}

QUIET(own_slots, 2, 64) {
  __shared__ int s[64][5];
  for (int i = 0; i < 5; ++i) s[TID][i] = in[GID + i];
  for (int i = 0; i < in[TID % 7]; ++i) s[TID][in[GID + i] % 5] += i;
  out[GID] = s[TID][in[GID] % 5];
}

QUIET(double_buffer, 2, 64) {
  __shared__ int s[2][64];
  int value = in[GID];
  for (int step = 0; step < in[5]; ++step) {
    s[step % 2][TID] = value;
    __syncthreads();
    value += s[step % 2][(TID + 33) % 64];
  }
  out[GID] = value;
}

QUIET(counting_barrier, 1, 64) {
  __shared__ int s[64];
  s[TID] = in[TID];
  const int odd = __syncthreads_count(in[TID] % 2);
  out[TID] = s[63 - TID] + odd;
}

QUIET(bitonic_sort, 1, 128) {
  __shared__ int s[128];
  s[TID] = in[TID] * 37 % 101;
  __syncthreads();
  for (int k = 2; k <= 128; k *= 2) {
    for (int j = k / 2; j > 0; j /= 2) {
      const int other = TID ^ j;
      if (other > TID && (s[TID] > s[other]) == !(TID & k)) {
        const int mine = s[TID];
        s[TID] = s[other], s[other] = mine;
      }
      __syncthreads();
    }
  }
  out[TID] = s[TID];
}
