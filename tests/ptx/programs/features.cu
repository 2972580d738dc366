// Makes the compiler use as much of PTX's syntax as one small file can.
#include <cassert>
#include <cstdio>
#include <cuda_fp16.h>

struct __attribute__((packed)) Packed {
    char tag;
    int *pointer;
};
struct Pair {
    double first;
    char second[12];
};

__device__ int table[2][3] = {{1, 2, 3}, {4, 5, -6}};
__device__ int *inside = &table[0][1];
__device__ Packed packed = {7, &table[1][0]};
__constant__ float weights[4] = {0.5f, -1.0f};
__device__ double ratio = 0.1;
__managed__ int total = 3;

__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int square(int x) { return x * x; }
__device__ int (*operations[2])(int) = {twice, square};
__device__ __noinline__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1) + n; }

__device__ __noinline__ Pair shifted(Pair pair, int by) {
    pair.second[by % 12] += 1;
    return pair;
}

__device__ __forceinline__ float helper(const float *in, int i) {
    return __ldg(in + i) * weights[i % 4];  // helper's load
}

extern "C" __global__ void calls(int *out, Pair pair) {
    int i = threadIdx.x;
    assert(i < 1024);
    out[i] = operations[i & 1](i) + factorial(i) + *inside + *packed.pointer;
    out[i + 32] = shifted(pair, i).second[3] * ratio;
    if (i == 0) printf("a {brace; // and /* more %d\n", total);
}

extern "C" __global__ void __launch_bounds__(128, 2) tiles(const float *in, float *out, int n) {
    __shared__ float tile[128];
    extern __shared__ float rest[];
    int i = threadIdx.x;
    tile[i] = helper(in, i);
    rest[i] = sinf(in[i + 128]);
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < n; k++) sum += tile[k % 128] * rest[(k + i) % 128];
    sum += __shfl_xor_sync(~0u, sum, 1);
    atomicAdd(out, sum);  // the kernel's atomic
}

extern "C" __global__ void halves(__half2 *data, cudaTextureObject_t texture, unsigned *out) {
    int i = threadIdx.x;
    data[i] = h2exp(__hfma2(data[i], data[i + 1], __floats2half2_rn(1, 2)));
    unsigned mixed;
    asm("vadd.u32.u32.u32 %0, %1.b0, %2.h1;" : "=r"(mixed) : "r"(out[i]), "r"(out[i + 1]));
    asm volatile("{ .reg .pred p; again: setp.gt.u32 p, %0, 9; @p shr.u32 %0, %0, 1; @p bra again; }"
                 : "+r"(mixed));
    asm volatile("{ .reg .pred p; again: setp.lt.u32 p, %0, 99; @p add.u32 %0, %0, 7; @p bra again; }"
                 : "+r"(mixed));
    out[i] = mixed + tex2D<float>(texture, i, 1) + warpSize;
}
