// Kernels whose findings are known. A line that deserves one ends with its kind and a phrase of
// its message ("line +2" counts from itself); no other line may get any. Most take the same
// arguments: two arrays of 2^20 floats, a permutation of 0..2^16, and n.
#include <cstdio>
#include <cassert>
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/barrier>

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

KERNEL padded_tile ARGUMENTS {
  __shared__ float s[16][17];
  int at = blockIdx.x * 256 + threadIdx.y * 16 + threadIdx.x;
  s[threadIdx.y][threadIdx.x] = in[at];
  __syncthreads();
  out[at] = s[threadIdx.x][threadIdx.y];
}

KERNEL skewed_sum ARGUMENTS {
  __shared__ float s[256 + 8];
  int t = threadIdx.x;
  s[t + t / 32] = in[I];
  for (int d = 1; d < 256; d *= 2) {
    __syncthreads();
    int to = 2 * d * t, from = to + d;
    if (to < 256) s[to + to / 32] += s[from + from / 32];
  }
  if (t == 0) out[blockIdx.x] = s[0];
}

KERNEL histogram ARGUMENTS {
  __shared__ float bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int k = 0; k < 8; k++) atomicAdd(&bins[index[I + k * 4096] >> 8], 2.0f);
  __syncthreads();
  out[I] = bins[threadIdx.x];
}

KERNEL counted_increments ARGUMENTS {
  __shared__ int bins[2];
  atomicAdd(&bins[index[I] >> 15], 1);
  __syncthreads();
  out[I] = bins[0];
}

KERNEL library_scan ARGUMENTS {
  using Scan = cub::BlockScan<float, 256>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(in[I], out[I]);
}

KERNEL library_barrier ARGUMENTS {
  __shared__ __align__(8) char room[sizeof(cuda::barrier<cuda::thread_scope_block>)];
  auto &barrier = *(cuda::barrier<cuda::thread_scope_block> *)room;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (int k = 0; k < 8; k++) barrier.arrive_and_wait();
}

KERNEL bessel ARGUMENTS {
  for (int k = 0; k < n; k++) out[I] += j0f(index[I + k] / 3000.0f);
}

KERNEL split_call ARGUMENTS {
  out[I] = powf(index[I] % 5 - 2.0f,
                index[I] % 3) + y1f(index[I] / 3000.0f);
}

KERNEL large_angles ARGUMENTS {
  out[I] = sinf(index[I] * 1e6f);
  out[I + 65536] = cos(index[I] * 1e12);
}

KERNEL table_in_registers ARGUMENTS {
  float table[4] = {in[I], in[I + 4096], in[I + 8192], in[I + 12288]};
  out[I] = table[index[I] & 3];
}

KERNEL error_return ARGUMENTS {
  float v = 1;
  if (threadIdx.x & 1) {
    v = in[I];
    if (v < 0) {
      out[0] = -1;
      return;
    }
  }
  out[I] = churn(churn(v, 1), 2);
}

KERNEL low_byte ARGUMENTS { out[I] = (unsigned char)index[I]; }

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

KERNEL chunks ARGUMENTS {
  float sum = 0;
  for (int k = 0; k < 8; k++) sum += in[I * 8 + k];  // uncoalesced: a stretch of 32 bytes
  out[I] = sum;
}

KERNEL colours ARGUMENTS {
  auto p = (const unsigned char *)in;
  out[I] = p[3 * I] + p[3 * I + 1] + p[3 * I + 2];  // uncoalesced: 3 bytes
}

KERNEL every_other_short ARGUMENTS {
  out[I] = ((const short *)in)[2 * I];  // uncoalesced: a stride of 2 elements
}

KERNEL hashed ARGUMENTS {
  out[I] = in[I * 0x9E3779B97F4A7C15ull >> 51];  // uncoalesced: scattered
}

KERNEL library_load ARGUMENTS {
  float v[4];
  cub::LoadDirectBlocked(threadIdx.x, in + blockIdx.x * 1024, v);  // uncoalesced: block_load.cuh
  out[I] = v[0] * v[1] + v[2] * v[3];
}

KERNEL helper ARGUMENTS {
  auto load = [&](int at) { return in[at]; };  // uncoalesced: The call is at line +2
  float near = load(I);
  out[I] = near + load(I % 256 * 256 + I / 256);
}

KERNEL square_tile ARGUMENTS {
  __shared__ float s[16][16];
  int at = blockIdx.x * 256 + threadIdx.y * 16 + threadIdx.x;
  s[threadIdx.y][threadIdx.x] = in[at];
  __syncthreads();
  out[at] = s[threadIdx.x][threadIdx.y];  // bank_conflict: Pad each row by one element
}

KERNEL unrolled_sum ARGUMENTS {
  __shared__ float s[256];
  int t = threadIdx.x;
  s[t] = in[I];
  for (int d = 1; d < 256; d *= 2) {
    __syncthreads();
    if (2 * d * t < 256) s[2 * d * t] += s[2 * d * t + d];  // bank_conflict: skip one word
  }
  if (t == 0) out[blockIdx.x] = s[0];
}

KERNEL swap_loop ARGUMENTS {
  int *product = (int *)out + I / 32, seen = *product, expected;
  do {
    expected = seen;
    seen = atomicCAS(product, expected, expected * 3 + 1);
  } while (seen != expected);  // divergence: compare-and-swap
}

KERNEL two_locks ARGUMENTS {
  int *a = (int *)out + 8192 + I / 32 * 2, *b = a + 1;
  for (bool done = false; !done;) {  // divergence: compare-and-swap
    if (!atomicCAS(a, 0, 1)) {
      if (!atomicCAS(b, 0, 1)) atomicExch(b, 0), done = true;
      atomicExch(a, 0);
    }
  }
}

KERNEL frontier ARGUMENTS {
  float v = in[I];
  if (index[I] % 2) {  // divergence: Only some lanes
#pragma unroll 1
    for (int k = index[I] % 61; k > 0; k--) v = v * v + 1;  // divergence: leave this loop
  }
  out[I] = v;
}

KERNEL unrolled_loop ARGUMENTS {
  float v = in[I];
  int turns = index[I] % 4;
#pragma unroll
  for (int k = 0; k < 3 && k < turns; k++)  // divergence: leave this loop
    v = churn(v, k);
  out[I] = v;
}

KERNEL either_test ARGUMENTS {
  if (index[I] % 8 == 0 || in[I] > 0) out[I] = churn(churn(in[I + 4096], 1), 2);  // divergence: warp
}

struct Table {
  int entries[64];
};

extern "C" __global__ void copied_parameter(Table table, int *out) {
  table.entries[threadIdx.x % 64] += 1;
  out[I] = table.entries[out[I] % 64];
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
  for (int k = 0; k < n; k++) a[index[I + k] % 16] += 1;  // local_memory: index is not a constant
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

KERNEL large_table_in_registers ARGUMENTS {
  float table[16];
  for (int k = 0; k < 16; k++) table[k] = in[I + 256 * k];  // local_memory: choose among them
  out[I] = table[index[I] & 15];  // local_memory: choose among them
}
