// Kernels whose findings are known. A line that deserves one ends with its kind and a phrase of
// its message; no other line may get any. All take the same arguments: two arrays of 2^20 floats,
// a permutation of 0..2^16, and n.
#include <cstdio>
#include <cassert>
#include <cub/block/block_reduce.cuh>

#define ARGUMENTS (const float *in, float *out, const int *index, int n)
#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define X I
#define Y (blockIdx.y * blockDim.y + threadIdx.y)

__device__ __forceinline__ float churn(float v, float seed) {
#pragma unroll
  for (int k = 0; k < 24; k++) v = v * v + seed;
  return v;
}

KERNEL bounded_add ARGUMENTS {
  if (I < n) out[I] = in[I] + in[I + 4096];
}

KERNEL bounded_heavy_2d ARGUMENTS {
  if (X < n && Y < n) out[Y * n + X] = churn(in[Y * n + X], 1);
}

KERNEL grid_stride ARGUMENTS {
  for (int i = I; i < n; i += gridDim.x * blockDim.x) out[i] = churn(in[i], 1);
}

KERNEL broadcast ARGUMENTS { out[I] = in[blockIdx.x] * in[7]; }

KERNEL naive_matmul ARGUMENTS {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += in[Y * n + k] * in[k * n + X];
  out[Y * n + X] = sum;
}

KERNEL stencil ARGUMENTS {
  int at = Y * n + X;
  if (X > 0 && Y > 0 && X < n - 1 && Y < n - 1)
    out[at] = in[at - 1] + in[at + 1] + in[at - n] + in[at + n];
}

KERNEL byte_stencil ARGUMENTS {
  auto pixels = (const unsigned char *)in + (Y + 1) * n + X;
  ((unsigned char *)out)[Y * n + X] = (pixels[-1] + pixels[0] + pixels[1]) / 3;
}

KERNEL edges_copied ARGUMENTS {
  int at = Y * n + X;
  if (X == 0 || Y == 0 || X == n - 1 || Y == n - 1) out[at] = in[at];
  else out[at] = in[at - 1] + in[at + 1] + in[at - n] + in[at + n];
}

KERNEL row_sums ARGUMENTS {
  float sum = 0;
  for (int k = threadIdx.x % 32; k < n; k += 32) sum += in[I / 32 * n + k];
  for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) out[I / 32] = sum;
}

KERNEL masked_store ARGUMENTS {
  if (index[I] % 3 == 0) out[I] = 1;
}

KERNEL mathematics ARGUMENTS {
  if (I >= n) out[I] = tanh(index[I] / 65536.0);
}

KERNEL halo ARGUMENTS {
  __shared__ float s[256 + 6];
  int t = threadIdx.x;
  s[t + 3] = in[I + 32];
  if (t < 3) s[t] = in[I + 29], s[t + 259] = in[I + 288];
  __syncthreads();
  out[I] = s[t] + s[t + 1] + s[t + 2] + s[t + 3] + s[t + 4] + s[t + 5] + s[t + 6];
}

KERNEL first_thread_stores ARGUMENTS {
  if (threadIdx.x == 0) out[blockIdx.x] = in[blockIdx.x];
}

KERNEL warp_sum ARGUMENTS {
  float v = in[I];
  for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
  if (threadIdx.x % 32 == 0) atomicAdd(&out[blockIdx.x], v);
}

KERNEL sequential_sum ARGUMENTS {
  __shared__ float s[1024];
  int t = threadIdx.x;
  s[t] = in[I];
  for (int d = blockDim.x / 2; d; d /= 2) {
    __syncthreads();
    if (t < d) s[t] += s[t + d];
  }
  if (t == 0) out[blockIdx.x] = s[0];
}

KERNEL library_sum ARGUMENTS {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  float sum = Reduce(storage).Sum(in[I]);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

KERNEL scan ARGUMENTS {
  __shared__ float s[256];
  int t = threadIdx.x;
  s[t] = in[I];
  for (int d = 1; d < 256; d *= 2) {
    __syncthreads();
    float v = t >= d ? s[t - d] : 0;
    __syncthreads();
    s[t] += v;
  }
  out[I] = s[t];
}

KERNEL merged_loads ARGUMENTS {
  __shared__ __align__(16) float s[1024];
  int t = threadIdx.x;
  for (int k = 0; k < 4; k++) s[k * 256 + t] = in[I + k * 4096];
  __syncthreads();
  out[I] = s[4 * t] + s[4 * t + 1] + s[4 * t + 2] + s[4 * t + 3];
}

KERNEL vectors ARGUMENTS { ((float4 *)out)[I] = ((const float4 *)in)[I]; }

KERNEL warp_uniform ARGUMENTS {
  if (threadIdx.x / 32 % 2) out[I] = churn(in[I], 1);
  else out[I + 65536] = __sinf(churn(in[I] * 3, 2));
}

KERNEL prints ARGUMENTS {
  assert(n > 0);
  printf("%d %f %d\n", I, in[I], n);
}

KERNEL unrolled_array ARGUMENTS {
  float a[8];
  for (int k = 0; k < 8; k++) a[k] = in[I + k * 4096];
  out[I] = a[0] * a[7] + a[1] * a[6] + a[2] * a[5] + a[3] * a[4];
}

KERNEL stride_two ARGUMENTS {
  out[I] = in[2 * I];  // uncoalesced: a stride of 2 elements
}

KERNEL columns ARGUMENTS {
  out[X * n + Y] = in[Y * n + X];  // uncoalesced: 1,024 bytes apart
}

struct Point {
  float x, y, z;
};

KERNEL one_field ARGUMENTS {
  out[I] = ((const Point *)in)[I].y;  // uncoalesced: 12-byte structure
}

KERNEL whole_structure ARGUMENTS {
  Point p = ((const Point *)in)[I];  // uncoalesced: 12-byte structure
  out[I] = p.x * p.y + p.z;
}

KERNEL gather ARGUMENTS {
  out[I] = in[index[I]];  // uncoalesced: scattered
}

KERNEL two_way ARGUMENTS {
  __shared__ float s[512];
  s[2 * threadIdx.x] = in[I];  // bank_conflict: 2-way
  __syncthreads();
  out[I] = s[threadIdx.x];
}

KERNEL one_counter ARGUMENTS {
  __shared__ int bins[2];
  atomicAdd(&bins[index[I] & 1], index[I]);  // bank_conflict: same word
  __syncthreads();
  out[I] = bins[0];
}

KERNEL either_space ARGUMENTS {
  __shared__ float s[256 * 32];
  const float *from = blockIdx.x % 2 ? s : in;
  s[threadIdx.x] = 1;
  __syncthreads();
  out[I] = from[threadIdx.x * 32];  // uncoalesced: 2,048 sectors; bank_conflict: 32-way
}

KERNEL modulo_sum ARGUMENTS {
  __shared__ float s[1024];
  int t = threadIdx.x;
  s[t] = in[I];
  for (int d = 1; d < blockDim.x; d *= 2) {
    __syncthreads();
    if (t % (2 * d) == 0) s[t] += s[t + d];  // divergence: Only some lanes
  }
  if (t == 0) out[blockIdx.x] = s[0];
}

KERNEL strided_sum ARGUMENTS {
  __shared__ float s[1024];
  int t = threadIdx.x;
  s[t] = in[I];
  for (int d = 1; d < blockDim.x; d *= 2) {
    __syncthreads();
    int at = 2 * d * t;
    if (at < blockDim.x) s[at] += s[at + d];  // bank_conflict: neighbouring elements
  }
  if (t == 0) out[blockIdx.x] = s[0];
}

KERNEL odd_and_even ARGUMENTS {
  float v = in[I];
  if (threadIdx.x & 1) v = churn(v, 1);  // divergence: different paths
  else v = __sinf(churn(__cosf(v), v));
  out[I] = v;
}

KERNEL odd_only ARGUMENTS {
  float v = in[I];
  if (threadIdx.x & 1) v = churn(v, 1);  // divergence: Only some lanes
  out[I] = v;
}

KERNEL uneven_loop ARGUMENTS {
  float v = in[I];
#pragma unroll 1
  for (int k = index[I] % 64; k > 0; k--) v = v * v + 1;  // divergence: leave this loop
  out[I] = v;
}

KERNEL half_warps ARGUMENTS {
  if (threadIdx.x < 16) out[Y * 128 + X] = churn(churn(in[Y * 128 + X], 1), 2);  // divergence: some
}

KERNEL sparse_work ARGUMENTS {
  float v = in[I];
  if (index[I] % 16 == 0) v = churn(v, 1);  // divergence: Only some lanes
  out[I] = v;
}

KERNEL triangle ARGUMENTS {
  float v = in[I];
  for (int k = 0; k < threadIdx.x; k++) v = churn(v, k);  // divergence: leave this loop
  out[I] = v;
}

KERNEL serial_sum ARGUMENTS {
  __shared__ float s[256];
  s[threadIdx.x] = in[I];
  __syncthreads();
  if (threadIdx.x == 0) {  // divergence: One lane works
    float sum = 0;
    for (int k = 0; k < 256; k++) sum += s[k];
    out[blockIdx.x] = sum;
  }
}

KERNEL indexed_array ARGUMENTS {
  float a[16];
  for (int k = 0; k < 16; k++) a[k] = in[I + k * 4096];  // local_memory: index is not a constant
  out[I] = a[index[I] % 16];  // local_memory: index is not a constant
}

KERNEL __launch_bounds__(1024, 2) spills ARGUMENTS {  // local_memory: spill
  float a[48];
#pragma unroll
  for (int k = 0; k < 48; k++) a[k] = in[I + k * 4096];
  for (int turn = 0; turn < n; turn++)
#pragma unroll
    for (int k = 0; k < 48; k++) a[k] = a[k] * a[(k + 7) % 48] + 1;
#pragma unroll
  for (int k = 0; k < 48; k++) out[I + k * 4096] = a[k];
}

KERNEL much_shared ARGUMENTS {  // low_occupancy: limited by shared memory
  __shared__ float s[12000];
  s[threadIdx.x] = in[I];
  __syncthreads();
  out[I] = s[threadIdx.x ^ 1];
}

KERNEL many_registers ARGUMENTS {  // low_occupancy: limited by registers
  float a[120];
#pragma unroll
  for (int k = 0; k < 120; k++) a[k] = in[I + k * 4096];
  for (int turn = 0; turn < n; turn++)
#pragma unroll
    for (int k = 0; k < 120; k++) a[k] = a[k] * a[(k + 7) % 120] + 1;
#pragma unroll
  for (int k = 0; k < 120; k++) out[I + k * 4096] = a[k];
}

KERNEL tiny_blocks ARGUMENTS {  // low_occupancy: limited by block size
  out[I] = in[I];
}
