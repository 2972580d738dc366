// MENDED shows all that a faulty kernel and its twin differ in. tests/check/suite.py explains the
// marks on lines. `in` counts from 1, `out` and `flags` hold zeros, and nothing has written `fresh`.
#define TWINS(name)                                                                      \
  kernel void name(global const int* in, global int* out, global int* flags,             \
                   global int* fresh, local int* scratch)
#define QUIET TWINS
#define LID ((int)get_local_id(0))
#define GID ((int)get_global_id(0))
#define GROUP ((int)get_group_id(0))

// Races

TWINS(reverse) {
  local int s[64];
  s[LID] = in[GID];  // race
  if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = s[63 - LID];  // race
}

TWINS(neighbour_in_a_local_argument) {
  scratch[LID] = in[GID];  // race
  if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = scratch[LID ^ 1];  // race
}

TWINS(broadcast) {
  if (LID == 0) scratch[0] = in[GROUP];  // race
  if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  if (LID >= 32) out[GID] = in[GID] * scratch[0];  // race
}

TWINS(local_word_hoisted_from_a_loop) {
  local int scale;
  const int count = in[999];
  if (LID == 0) scale = in[1];  // race
  MENDED ? barrier(CLK_LOCAL_MEM_FENCE) : mem_fence(CLK_LOCAL_MEM_FENCE);
  for (int i = GID; i < count; i += 128) out[i] = in[i] * scale;  // race
}

TWINS(fence_for_a_barrier) {
  scratch[LID] = in[GID];  // race
  MENDED ? barrier(CLK_LOCAL_MEM_FENCE) : mem_fence(CLK_LOCAL_MEM_FENCE);
  out[GID] = scratch[63 - LID];  // race
}

TWINS(tile_overwritten_in_loop) {
  int sum = 0;
  for (int step = 0; step < in[3]; ++step) {
    scratch[LID] = in[step * 64 + LID];  // race
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 64; ++k) sum += scratch[k] * (k + LID);  // race
    if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[GID] = sum;
}

TWINS(volatile_sum_in_lockstep) {
  volatile local int* s = scratch;
  s[LID] = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int d = 32; d > 0; d /= 2) {
    if (LID < d) s[LID] += s[LID + d];  // race
    if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (LID == 0) out[GROUP] = s[0];
}

TWINS(local_index_for_global) {
  out[MENDED ? GID : LID] = in[GID];  // race
}

TWINS(stencil_in_place) {
  global int* next = MENDED ? flags : out;
  const int right = out[GID + 1];  // race
  next[GID] = right + in[GID];     // race
}

TWINS(barrier_between_groups) {
  flags[GID] = in[GID];  // race
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[GID] = flags[GID ^ (MENDED ? 32 : 64)];  // race
}

TWINS(plain_counter) {
  if (MENDED) atomic_add(out, in[GID]);
  if (!MENDED) out[0] += in[GID];  // race
}

TWINS(bins_read_early) {
  if (LID < 16) scratch[LID] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&scratch[in[GID] % 16]);  // race
  if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  if (LID < 16) out[GROUP * 16 + LID] = scratch[LID];  // race
}

TWINS(total_cleared_in_kernel) {
  if (!MENDED && GID == 0) out[0] = 0;  // race
  barrier(CLK_GLOBAL_MEM_FENCE);
  atomic_add(out, in[GID]);  // race
}

TWINS(vectors_overlap) {
  vstore4((int4)(in[GID]), 0, out + GID * (MENDED ? 4 : 3));  // race
}

TWINS(two_items_write_one_element) {
  global int4* v = (global int4*)out + GROUP;
  if (LID == 0) v->y = 1;  // race
  flags[GID] = 1;
  if (MENDED) barrier(CLK_GLOBAL_MEM_FENCE);
  if (LID == 40) v->y = 2;  // race
}

TWINS(lock_without_fences) {
  if (LID != 0) return;
  while (atomic_cmpxchg(flags, 0, 1)) continue;
  if (MENDED) mem_fence(CLK_GLOBAL_MEM_FENCE);
  out[0] += in[GID];  // race
  if (MENDED) mem_fence(CLK_GLOBAL_MEM_FENCE);
  atomic_xchg(flags, 0);
}

TWINS(last_group_sums) {
  if (LID != 0) return;
  out[1 + GROUP] = in[GID];  // race
  if (MENDED) write_mem_fence(CLK_GLOBAL_MEM_FENCE);
  if (atomic_inc(flags) != 1) return;
  read_mem_fence(CLK_GLOBAL_MEM_FENCE);
  out[0] = out[1] + out[2];  // race
}

TWINS(group_copy_not_awaited) {
  event_t copied = async_work_group_copy(scratch, in, 64, 0);  // race
  if (MENDED) wait_group_events(1, &copied);
  out[GID] = scratch[63 - LID];  // race
  if (!MENDED) wait_group_events(1, &copied);
}

TWINS(all_raise_a_flag) {
  if (in[GID] % 3) return;
  if (MENDED) atomic_xchg(flags, 1);
  if (!MENDED) flags[0] = 1;  // same_value
}

// Unwritten memory

TWINS(sum_into_a_fresh_buffer) {
  fresh[GID] += in[GID];  // uninitialized
}

TWINS(write_of_elements_for_bytes) {
  out[GID] = fresh[GID];  // uninitialized
}

TWINS(map_of_one_half) {
  out[GID] = fresh[GID] + 1;  // uninitialized
}

TWINS(copy_of_a_fresh_buffer) {
  out[GID] = fresh[GID] * 3;  // uninitialized
}

TWINS(bins_never_cleared) {
  local int bins[16];
  if (MENDED && LID < 16) bins[LID] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&bins[in[GID] % 16]);  // uninitialized
  barrier(CLK_LOCAL_MEM_FENCE);
  if (LID < 16) out[GROUP * 16 + LID] = bins[LID];
}

TWINS(halo_never_loaded) {
  scratch[LID] = in[GID];
  if (MENDED && LID == 0) scratch[64] = in[GID + 64];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = scratch[LID] + scratch[LID + 1];  // uninitialized
}

TWINS(element_never_set) {
  local float4 s[64];
  s[LID].x = in[GID], s[LID].y = 1, s[LID].z = 2;
  if (MENDED) s[LID].w = 3;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = dot(s[63 - LID], (float4)(2));  // uninitialized
}

// Barriers

TWINS(barrier_in_a_branch) {
  if (MENDED || LID < 32) barrier(CLK_LOCAL_MEM_FENCE);  // barrier
  out[GID] = in[GID];
}

TWINS(barrier_on_each_side) {
  if (LID < 32) {
    flags[GID] = in[GID];
    if (!MENDED) barrier(CLK_GLOBAL_MEM_FENCE);  // barrier
    out[GID] = 1;
  } else {
    atomic_inc(&flags[128]);
    if (!MENDED) barrier(CLK_GLOBAL_MEM_FENCE);  // barrier
    atomic_inc(&out[128]);
  }
}

TWINS(barrier_in_an_uneven_loop) {
  int sum = 0;
  for (int i = LID; i < in[MENDED ? 127 : 99]; i += 64) {
    sum += in[i];
    barrier(CLK_LOCAL_MEM_FENCE);  // barrier
  }
  out[GID] = sum;
}

TWINS(barrier_within_a_reductions_branch) {
  local int s[64];
  s[LID] = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int d = 32; d > 0; d /= 2) {
    if (LID < d) {
      s[LID] += s[LID + d];
      if (!MENDED) barrier(CLK_LOCAL_MEM_FENCE);  // barrier
    }
    if (MENDED) barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (LID == 0) out[GROUP] = s[0];
}

TWINS(barrier_skipped_by_idle_threads) {
  if (MENDED || LID < 32) barrier(CLK_LOCAL_MEM_FENCE);  // barrier
  if (LID == 0) out[GROUP] = in[0];
}

int mirrored(local int* s, int value, int last) {
  s[LID] = value;
  barrier(CLK_LOCAL_MEM_FENCE);  // barrier
  return s[last - LID];
}
TWINS(barrier_in_a_callee) {
  int value = in[GID];
  if (MENDED || LID < 48) value = mirrored(scratch, value, MENDED ? 63 : 47);
  out[GID] = value;
}

// Correct kernels that look as if they might not be

QUIET(lone_item_uses_a_local_word) {
  volatile local int word;
  if (LID == 5) {
    word = 0;
    for (int i = 0; i < in[7]; ++i) word += in[i];
    out[GROUP] = word;
  }
}

QUIET(lone_item_across_branches) {
  if (LID == 0) scratch[0] = in[0];
  for (int i = 0; i < in[2]; ++i) {
    if (LID == 0) scratch[0] += out[GID] * i;
    flags[GID] += i;
  }
  if (LID == 0) out[GID] = scratch[0];
}

// Compilers move these loads out of their conditions, so that every work-item makes them.
QUIET(lone_item_chooses) {
  local int word;
  if (LID == 0) word = in[0];
  flags[GID] = 1;
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  out[GID] = LID == 0 ? word : 0;
}

QUIET(lone_item_keeps_a_total) {
  local int total;
  const int count = in[9];
  if (LID == 0) total = 0;
  for (int i = 0; i < count; ++i) {
    flags[i * 128 + GID] = i;
    if (LID == 0) total += in[i];
  }
  if (LID == 0) out[GID] = total;
}

QUIET(lone_item_named_by_data) {
  local float word;
  const int owner = in[40], count = in[9];
  float sum = 0;
  if (LID == owner) word = in[0];
  mem_fence(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < count; ++i) {
    if (LID == owner) sum += word * i;
  }
  out[GID] = sum;
}

QUIET(lone_item_keeps_a_maximum) {
  local int best, place;
  const bool is_leader = LID == 63;
  if (is_leader) best = place = 0;
  for (int i = 0, count = in[9]; i < count; ++i) {
    const int value = in[i] * 7 % 5;
    if (is_leader && value > best) best = value, place = i;
    flags[GID] += value;
  }
  out[GID] = is_leader ? best + place : -1;
}

QUIET(vector_filled_by_one_item) {
  global float4* v = (global float4*)fresh;
  v[GID].x = in[GID];
  v[GID].y = in[GID + 1];
  if (in[GID] > 0) v[GID].z = in[GID + 2];
  v[GID].w = v[GID].x + v[GID].z;
}

QUIET(vector_filled_by_four_items) {
  local int4 s[16];
  if (LID / 16 == 0) s[LID % 16].x = in[GID];
  if (LID / 16 == 1) s[LID % 16].y = in[GID];
  if (LID / 16 == 2) s[LID % 16].z = in[GID];
  if (LID / 16 == 3) s[LID % 16].w = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global int4*)out)[GID] = s[LID % 16] + 1;
}

QUIET(vector_filled_by_two_groups) {
  global float4* v = (global float4*)fresh;
  if (GROUP == 0) v[LID].xy = (float2)(in[GID], 1);
  if (GROUP == 1) v[LID].hi = (float2)(in[GID], 2);
}

QUIET(vector_updated_by_two_groups) {
  global int4* v = (global int4*)out;
  if (GROUP == 0) v[LID].even += in[GID];
  if (GROUP == 1) v[LID].w++;
}

QUIET(vector_of_bytes_filled_in_turn) {
  local uchar4 s[64];
  s[LID].x = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  s[63 - LID].y = s[LID].x;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = s[LID].x + s[LID].y;
}

QUIET(vector_filled_by_index) {
  local int4 s[16];
  s[LID / 4][LID % 4] = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global int4*)out)[GID] = s[LID % 16] + 1;
}

QUIET(vector_of_three) {
  local float3 s[64];
  s[LID].x = in[GID], s[LID].y = 1, s[LID].z = 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global float3*)fresh)[GID] = s[63 - LID] * 2;
}

typedef struct {
  char tag;
  int value;
} Small;
typedef struct {
  char tag;
  float4 place;
  Small parts[2];
  short count;
} Nested;
typedef struct {
  char tag;
  long16 wide;
} Large;

QUIET(copy_small_padding) {
  local Small s[64];
  s[LID].tag = 1, s[LID].value = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global Small*)fresh)[GID] = s[63 - LID];
}

__attribute__((noinline)) Nested by_value(Nested it) { return it; }
QUIET(copy_nested_padding) {
  local Nested s[64];
  global Nested* mine = (global Nested*)fresh + GID;
  mine->tag = mine->count = 1, mine->place = in[GID];
  for (int i = 0; i < 2; ++i) mine->parts[i].tag = mine->parts[i].value = i;
  barrier(CLK_GLOBAL_MEM_FENCE);
  s[LID] = ((global Nested*)fresh)[GID ^ 1];
  ((global Nested*)flags)[GID] = by_value(((global Nested*)fresh)[GID ^ 2]);
  barrier(CLK_LOCAL_MEM_FENCE);
  ((global Nested*)out)[GID] = s[63 - LID];
}

QUIET(copy_large_padding) {
  local Large s[16];
  if (LID < 16) s[LID].tag = 1, s[LID].wide = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (LID < 16) ((global Large*)out)[GROUP * 16 + LID] = s[15 - LID];
}

QUIET(every_atomic) {
  const int value = in[GID];
  atomic_add(&out[0], value), atomic_dec(&out[0]), atomic_min(&out[1], value);
  atomic_or(&out[2], value), atomic_xchg(&out[3], value), atomic_cmpxchg(&out[3], value, 0);
  fresh[atomic_inc(flags)] = value;
}

QUIET(swap_loop_on_float) {
  volatile global float* total = (volatile global float*)out;
  union {
    uint bits;
    float value;
  } old, next;
  do {
    old.value = *total;
    next.value = old.value + in[GID];
  } while (atomic_cmpxchg((volatile global uint*)total, old.bits, next.bits) != old.bits);
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
QUIET(swap_loop_on_double) {
  global long* word = (global long*)out;
  long old = *word, assumed;
  do {
    assumed = old;
    old = atom_cmpxchg(word, assumed, as_long(as_double(assumed) + in[GID]));
  } while (old != assumed);
}

QUIET(spin_lock) {
  for (bool done = false; !done;) {
    if (atomic_xchg(flags, 1)) continue;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[0] += in[GID], done = true;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(flags, 0);
  }
}

QUIET(exit_before_a_barrier) {
  if (GID >= 100) return;
  scratch[LID] = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = scratch[LID ^ 1];
}

QUIET(exit_after_writing_a_result) {
  if (GID >= 100) {
    out[GID] = -1;
    return;
  }
  scratch[LID] = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = scratch[LID ^ 1];
}

QUIET(exit_from_a_loop_with_a_result) {
  int value = in[GID];
  for (int step = 0; step < in[7]; ++step) {
    if (value > 100) {
      out[GID] = -step;
      return;
    }
    value *= 2;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[GID] = value;
}

QUIET(exit_with_the_same_result) {
  local int s[64];
  const int i = GID;
  if (i >= 100) {
    flags[i] = 1;
    return;
  }
  s[LID] = in[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = s[LID ^ 1];
  flags[i] = 1;
}

QUIET(exit_after_a_barrier_in_a_loop) {
  int value = in[GID];
  for (int step = 0; step < 6; ++step) {
    barrier(CLK_LOCAL_MEM_FENCE);
    value *= in[1];
    if (value > 100) {
      flags[GID] = step;
      return;
    }
  }
  out[GID] = value;
}

QUIET(exit_at_either_of_two_checks) {
  global int* result = &out[GID];
  if (LID >= 60) {
    *result = -1;
    return;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const int value = in[GID];
  if (value % 2) {
    *result = -1;
    return;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  *result = value;
}

QUIET(local_fence_for_global_data) {
  flags[GID] = in[GID];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[GID] = flags[GID ^ 32];
}

QUIET(group_copies) {
  event_t copied = async_work_group_copy(scratch, in + GROUP * 64, 64, 0);
  wait_group_events(1, &copied);
  scratch[64 + LID] = scratch[63 - LID];
  barrier(CLK_LOCAL_MEM_FENCE);
  copied = async_work_group_copy(out + GROUP * 64, scratch + 64, 64, 0);
  wait_group_events(1, &copied);
}
