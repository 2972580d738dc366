// The shapes of blocks and grids, and barriers of every kind.
#include "check.cuh"

using check::Buffer;

__global__ void coordinates(int* out) {
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  int warp_width = __popc(__activemask());
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] =
      ((block * 100 + gridDim.z) * 100 + warp_width) * 100 + lane;
}

void three_dimensions() {
  Buffer<int> out(24 * 45);
  coordinates<<<dim3(2, 3, 4), dim3(5, 3, 3)>>>(out);
  check::each("3-D grid of 3-D blocks", out, [](int i) {
    int block = i / 45, thread = i % 45;
    return ((block * 100 + 4) * 100 + (thread < 32 ? 32 : 13)) * 100 + thread % 32;
  });
}

__global__ void prefix_sums(int* out) {
  extern __shared__ int sums[];
  int t = threadIdx.x;
  sums[t] = t + 1;
  for (int distance = 1; distance < blockDim.x; distance *= 2) {
    __syncthreads();
    int earlier = t >= distance ? sums[t - distance] : 0;
    __syncthreads();
    sums[t] += earlier;
  }
  out[thread_index()] = sums[t];
}

void barriers_in_a_loop(const char* name, int threads) {
  Buffer<int> out(3 * threads);
  prefix_sums<<<3, threads, threads * sizeof(int)>>>(out);
  check::each(name, out, [=](int i) { return (i % threads + 1) * (i % threads + 2) / 2; });
}

__global__ void count_votes(int* out) {
  int t = threadIdx.x;
  out[thread_index()] = 10000 * __syncthreads_count(t % 3 == blockIdx.x) +
                        1000 * !!__syncthreads_and(t < 48) + 100 * !!__syncthreads_and(t != 40) +
                        10 * !!__syncthreads_or(t == 47) + !!__syncthreads_or(t > 47);
}

void reducing_barriers() {
  Buffer<int> out(4 * 48);
  count_votes<<<4, 48>>>(out);
  check::each("count, and, or", out, [](int i) { return (i / 48 < 3 ? 160000 : 0) + 1010; });
}

// Threads halve their numbers until the block has none left above zero.
__device__ int until_all_agree(int i) {
  int rounds = 0;
  for (int x = i; __syncthreads_or(x > 0); x /= 2) ++rounds;
  return rounds;
}

// Whole warps and part of one have left, and are not waited for.
__global__ void leave_early(int* out, int count) {
  __shared__ int values[128];
  if (threadIdx.x >= count) return;
  values[threadIdx.x] = 7 * threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = values[count - 1 - threadIdx.x];
}

// One more warp leaves after each barrier.
__global__ void leave_in_turn(int* out) {
  __shared__ int rounds;
  if (threadIdx.x == 0) rounds = 0;
  for (int warps = blockDim.x / 32; threadIdx.x / 32 < warps; --warps) {
    if (threadIdx.x == 0) ++rounds;
    __syncthreads();
    out[threadIdx.x] = rounds;
    __syncthreads();
  }
}

void early_exits() {
  Buffer<int> out(128);
  leave_early<<<1, 128>>>(out, 41);
  check::each("exits before a barrier", out, [](int i) { return i < 41 ? 7 * (40 - i) : 0; });
  leave_in_turn<<<1, 128>>>(out);
  check::each("exits between barriers", out, [](int i) { return 4 - i / 32; });
}

__device__ void arrive(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
}

__device__ void wait(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" : : "r"(barrier), "r"(threads) : "memory");
}

// Two pairs of warps, each a producer and a consumer with barriers of their own.
__global__ void hand_over(int* out) {
  __shared__ int mailbox[2][32];
  int lane = threadIdx.x % 32, pair = threadIdx.x / 64;
  int full = 1 + 2 * pair, empty = 2 + 2 * pair;
  bool produces = threadIdx.x / 32 % 2 == 1;
  for (int round = 1; round <= 4 + pair; ++round) {
    if (produces) {
      mailbox[pair][lane] = round * lane;
      arrive(full, 64);
      wait(empty, 64);
    } else {
      wait(full, 64);
      out[32 * pair + lane] += mailbox[pair][31 - lane];
      arrive(empty, 64);
    }
  }
}

void named_barriers() {
  Buffer<int> out(64);
  hand_over<<<1, 128>>>(out);
  check::each("named barriers", out, [](int i) { return (i < 32 ? 10 : 15) * (31 - i % 32); });
}

// Unlike bar.sync, barrier.sync lets the lanes of one warp arrive from different places.
__device__ int barrier_on_both_sides(int i) {
  __shared__ int values[96];
  if (i % 2) {
    values[threadIdx.x] = i * i;
    __barrier_sync(0);
    return values[threadIdx.x - 1] + 1;
  }
  values[threadIdx.x] = -i;
  asm volatile("barrier.sync 0; // even lanes" : : : "memory");
  return 2 * values[threadIdx.x + 1];
}

int main() {
  three_dimensions();
  barriers_in_a_loop("blocks of 1 thread", 1);
  barriers_in_a_loop("blocks of 48 threads", 48);
  barriers_in_a_loop("blocks of 1024 threads", 1024);
  reducing_barriers();
  check::on_device<until_all_agree>("barrier as a loop's condition",
                                    [](int i) { return i < 96 ? 7 : 8; });
  early_exits();
  named_barriers();
  check::on_device<barrier_on_both_sides>("barrier on both sides of a branch", [](int i) {
    return i % 2 ? 2 - i : 2 * (i + 1) * (i + 1);
  });
  return check::status();
}
