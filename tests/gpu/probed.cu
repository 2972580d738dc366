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
