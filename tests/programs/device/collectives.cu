// Shuffles, votes, matches and reductions: with all lanes, with some, and from divergent code.
#include <algorithm>

#include "check.cuh"

using check::on_device;

constexpr unsigned EVERY_THIRD = 0x49249249;

// The mask of the threads j in thread i's warp for which holds(j).
template <class F>
unsigned lanes_where(int i, F holds) {
  unsigned mask = 0;
  for (int lane = 0; lane < 32; ++lane) mask |= unsigned(holds(i / 32 * 32 + lane)) << lane;
  return mask;
}

__device__ int indexed(int i) { return __shfl_sync(ALL_LANES, i, 5 * i + 3); }
__device__ int indexed_in_eights(int i) { return __shfl_sync(ALL_LANES, i, i + 3, 8); }
__device__ int up(int i) { return __shfl_up_sync(ALL_LANES, i, 3, 16); }
__device__ int down(int i) { return __shfl_down_sync(ALL_LANES, i, 5, 16); }
__device__ double butterfly(int i) { return __shfl_xor_sync(ALL_LANES, i / 3.0, 9); }

__device__ int among_some(int i) {
  int lane = i % 32;
  return lane % 3 == 0 ? __shfl_sync(EVERY_THIRD, i, (lane + 3) % 33) : -1;
}

// Each half of the warp names itself in one instruction.
__device__ int two_masks_at_once(int i) {
  unsigned half = i % 32 < 16 ? 0x0000ffff : 0xffff0000;
  return __shfl_xor_sync(half, i, 7) + 1000 * __popc(__ballot_sync(half, i % 32 > 12) & half);
}

// The two sides are different instructions, which wait for each other.
__device__ int across_a_branch(int i) {
  int other;
  if (i % 2) {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(other) : "r"(i * i));
    return other + 1;
  }
  asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // even" : "=r"(other) : "r"(-i));
  return 2 * other;
}

__device__ __noinline__ int neighbour(int value) { return __shfl_xor_sync(ALL_LANES, value, 1); }

__device__ int from_two_call_sites(int i) {
  if (i % 2) return neighbour(i * i) + 1;
  return 2 * neighbour(-i);
}

__device__ int syncwarp_across_a_branch(int i) {
  __shared__ int values[96];
  if (i % 2) {
    values[threadIdx.x] = i * i;
    __syncwarp();
    return values[threadIdx.x - 1] + 1;
  }
  values[threadIdx.x] = -i;
  asm volatile("bar.warp.sync -1; // even" : : : "memory");
  return 2 * values[threadIdx.x + 1];
}

__device__ int after_uneven_loops(int i) {
  int total = 0;
  for (unsigned x = i % 32; x; x &= x - 1) ++total;
  for (int distance = 16; distance; distance /= 2)
    total += __shfl_xor_sync(ALL_LANES, total, distance);
  return total;
}

// Lanes drop out one by one, and those left keep voting.
__device__ int shrinking_mask(int i) {
  int total = 0;
  unsigned mask = ALL_LANES;
  for (int round = 0;; ++round) {
    bool stays = round < i % 32;
    mask = __ballot_sync(mask, stays);
    if (!stays) return total;
    total += __popc(mask);
  }
}

__global__ void vote_after_exits(unsigned* out) {
  if (threadIdx.x >= 40) return;
  out[threadIdx.x] = __ballot_sync(ALL_LANES, threadIdx.x % 2);
}

__device__ unsigned coin_ballot(int i) { return __ballot_sync(ALL_LANES, scramble(i) % 2); }

__device__ int votes(int i) {
  if (i % 32 % 3) return -1;
  return 100 * !!__all_sync(EVERY_THIRD, i < 100) + 10 * !!__any_sync(EVERY_THIRD, i == 35) +
         !!__uni_sync(EVERY_THIRD, i < 100);
}

__device__ unsigned match_any(int i) { return __match_any_sync(ALL_LANES, scramble(i) % 5); }
__device__ unsigned match_wide(int i) { return __match_any_sync(ALL_LANES, (i % 3LL) << 40); }

__device__ unsigned match_all(int i) {
  if (i % 32 % 3) return 0;
  int same;
  unsigned mask = __match_all_sync(EVERY_THIRD, i / 100, &same);
  return mask + 2 * !!same;
}

// Before sm_80 there is no instruction for it.
__device__ int sum_and_minimum(unsigned mask, int value) {
#if __CUDA_ARCH__ >= 800
  return 1000 * __reduce_add_sync(mask, value) + __reduce_min_sync(mask, value);
#else
  int sum = 0, minimum = value;
  for (unsigned rest = mask; rest; rest &= rest - 1) {
    int other = __shfl_sync(mask, value, __ffs(rest) - 1);
    sum += other;
    minimum = min(minimum, other);
  }
  return 1000 * sum + minimum;
#endif
}

__device__ int reduce_by_key(int i) { return sum_and_minimum(match_any(i), i - 50); }

int expected_reduce_by_key(int i) {
  int sum = 0, minimum = i - 50;
  for (int j = i / 32 * 32; j < i / 32 * 32 + 32; ++j) {
    if (scramble(j) % 5 != scramble(i) % 5) continue;
    sum += j - 50;
    minimum = std::min(minimum, j - 50);
  }
  return 1000 * sum + minimum;
}

void shuffles() {
  on_device<indexed>("shuffle", [](int i) { return i / 32 * 32 + (5 * i + 3) % 32; });
  on_device<indexed_in_eights>("shuffle in eights", [](int i) { return i / 8 * 8 + (i + 3) % 8; });
  on_device<up>("shuffle up", [](int i) { return i % 16 < 3 ? i : i - 3; });
  on_device<down>("shuffle down", [](int i) { return i % 16 > 10 ? i : i + 5; });
  on_device<butterfly>("shuffle of doubles", [](int i) { return (i ^ 9) / 3.0; });
  on_device<among_some>("shuffle among some lanes",
                        [](int i) { return i % 32 % 3 ? -1 : i / 32 * 32 + (i % 32 + 3) % 33; });
  on_device<two_masks_at_once>("two masks at once",
                               [](int i) { return (i ^ 7) + (i % 32 < 16 ? 3000 : 16000); });
}

void divergence() {
  auto swapped = [](int i) { return i % 2 ? 2 - i : 2 * (i + 1) * (i + 1); };
  on_device<across_a_branch>("shuffle across a branch", swapped);
  on_device<from_two_call_sites>("shuffle from two call sites", swapped);
  on_device<syncwarp_across_a_branch>("syncwarp across a branch", swapped);
  on_device<after_uneven_loops>("shuffle after uneven loops", [](int) { return 80; });
  on_device<shrinking_mask>("shrinking mask", [](int i) { return i % 32 * (63 - i % 32) / 2; });
  check::Buffer<unsigned> out(64);
  vote_after_exits<<<1, 64>>>(out);
  check::each("vote after exits", out, [](int i) {
    return i < 32 ? 0xaaaaaaaa : i < 40 ? 0xaa : 0;
  });
}

void votes_and_matches() {
  on_device<coin_ballot>(
      "ballot", [](int i) { return lanes_where(i, [](int j) { return scramble(j) % 2; }); });
  on_device<votes>("all, any, uniform", [](int i) {
    int warp = i / 32;
    return i % 32 % 3 ? -1 : 100 * (warp < 3) + 10 * (warp == 1) + (warp != 3);
  });
  on_device<match_any>("match any", [](int i) {
    return lanes_where(i, [=](int j) { return scramble(j) % 5 == scramble(i) % 5; });
  });
  on_device<match_wide>("match any of 64 bits", [](int i) {
    return lanes_where(i, [=](int j) { return j % 3 == i % 3; });
  });
  on_device<match_all>("match all",
                       [](int i) { return i % 32 % 3 || i / 32 == 3 ? 0 : EVERY_THIRD + 2; });
  on_device<reduce_by_key>("reduce by key", expected_reduce_by_key);
}

int main() {
  shuffles();
  divergence();
  votes_and_matches();
  return check::status();
}
