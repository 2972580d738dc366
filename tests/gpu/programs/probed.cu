// Each warp of 32 threads makes one load with a stride of two words, one 32-way conflict, and a
// call from a loop that its lanes leave one by one. A warp of 16 does half of each.
__device__ __noinline__ int step(int x) { return x & 1 ? 3 * x + 1 : x / 2; }

extern "C" __global__ void k(const int* in, int* out) {
  __shared__ int columns[48][32];
  int t = threadIdx.x + blockDim.x * threadIdx.y;
  int i = 48 * (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z)) + t;
  columns[t][0] = in[2 * i];
  __syncthreads();
  int x = columns[47 - t][0];
  for (int turn = 0; turn < t % 5; ++turn) x = step(x);
  if (t == 7) return;
  out[i] = x;
}

// What probes might disturb: rounding, collectives after divergence, local memory and atomics.
extern "C" __global__ void delicate(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = i % 32;
  float table[40];
  for (int j = 0; j < 40; ++j) table[j] = 1.0f / (in[i + j] + 3);
  float x = table[in[i] % 40], product, sum;
  // With no rounding mode, ptxas may fuse these two.
  asm("mul.f32 %0, %1, %2;" : "=f"(product) : "f"(x), "f"(table[39]));
  asm("add.f32 %0, %1, %2;" : "=f"(sum) : "f"(product), "f"(-x * x));
  for (int turn = 0; turn < lane % 3; ++turn) sum = sqrtf(fabsf(sum)) + x;
  unsigned odd = __ballot_sync(~0u, __float_as_int(sum) & 1);
  sum += __shfl_xor_sync(~0u, sum, 5);
  atomicAdd(out + lane, __popc(odd));
  out[32 + i] = __float_as_int(sum);
}
