// Patterns of access to shared memory that ptxas does and does not fuse.
// clang-format off
#define KERNEL(name, T, ...)                                    \
    extern "C" __global__ void name(T *g, int n) {              \
        __shared__ T s[4096];                                   \
        int t = threadIdx.x;                                    \
        ((volatile T *)s)[n + t] = g[n];                        \
        __syncthreads();                                        \
        T r = 0;                                                \
        __VA_ARGS__;                                            \
        __syncthreads();                                        \
        g[t] = r + ((volatile T *)s)[n];                        \
    }
#define SUM(i) r += s[i] + s[i + 1] + s[i + 2] + s[i + 3]
#define SET(i, v) s[i] = v, s[i + 1] = v + 1, s[i + 2] = v + 2, s[i + 3] = v + 3
#define LOADS_AROUND(x) r = s[4 * t] + s[4 * t + 1]; x; r += s[4 * t + 2]; r += s[4 * t + 3]
#define STORES_AROUND(x) s[4 * t] = n; s[4 * t + 1] = t; x; s[4 * t + 2] = r; s[4 * t + 3] = 7
#define ROLLED _Pragma("unroll 1")

KERNEL(four, float, SUM(4 * t))
KERNEL(two, float, r = s[2 * t] + s[2 * t + 1])
KERNEL(three_of_four, float, r = s[4 * t + 3] + s[4 * t + 1] + s[4 * t + 2])
KERNEL(middle_pair, float, r = s[4 * t + 1] + s[4 * t + 2])
KERNEL(even_words, float, r = s[4 * t] + s[4 * t + 2])
KERNEL(stride_one, float, SUM(t))
KERNEL(stride_two, float, SUM(2 * t))
KERNEL(stride_three, float, r = s[3 * t] + s[3 * t + 1] + s[3 * t + 2])
KERNEL(off_by_one, float, SUM(4 * t + 1))
KERNEL(unknown_shift, float, SUM(4 * t + n))
KERNEL(known_shift, float, SUM(4 * t + 4 * n))
KERNEL(masked, float, SUM((t * n & ~3)))
KERNEL(swizzled, float, SUM((4 * t ^ 4 * n)))
KERNEL(clamped, float, SUM(min(4 * t, 8 * n)))
KERNEL(two_dimensions, float, SUM(4 * (t + blockDim.x * threadIdx.y)))
KERNEL(row, float, for (int i = 0; i < 8; i++) r += s[32 * t + i])
KERNEL(padded_row, float, for (int i = 0; i < 8; i++) r += s[33 * t + i])
KERNEL(loop, float, ROLLED for (int i = 4 * t; i < n; i += 130) SUM(i))
KERNEL(odd_loop, float, ROLLED for (int i = 4 * t; i < n; i += 129) SUM(i))
KERNEL(guarded, float, for (int i = 0; i < 4; i++) if (4 * t + i < n) r += s[4 * t + i])
KERNEL(doubles, double, SUM(4 * t))
KERNEL(halves, short, SUM(4 * t))
KERNEL(bytes, char, SUM(4 * t))
KERNEL(global, float, r = g[4 * t] + g[4 * t + 1] + g[4 * t + 2] + g[4 * t + 3])
KERNEL(barrier, float, LOADS_AROUND(__syncwarp()))
KERNEL(aliasing_store, float, LOADS_AROUND(s[n] = r))
KERNEL(global_store, float, LOADS_AROUND(g[n] = r))
KERNEL(other_load, float, LOADS_AROUND(r += s[n + 9]))
KERNEL(division, float, LOADS_AROUND(r /= n))
KERNEL(update, float, for (int i = 0; i < 4; i++) s[4 * t + i] *= n)
KERNEL(store_four, float, SET(4 * t, n))
KERNEL(store_three, float, s[4 * t] = n; s[4 * t + 1] = t; s[4 * t + 2] = 1)
KERNEL(store_off_by_one, float, SET(4 * t + 1, n))
KERNEL(store_doubles, double, SET(4 * t, n))
KERNEL(store_halves, short, SET(8 * t, n), SET(8 * t + 4, t))
KERNEL(store_bytes, char, SET(4 * t, n))
KERNEL(store_around_load, float, STORES_AROUND(r = s[n + 9]))
KERNEL(store_around_global, float, STORES_AROUND(r = g[t]))
KERNEL(store_interleaved, float, for (int i = 0; i < 2; i++) s[4 * t + i] = s[4 * t + i + 1024] = n + i)

extern "C" __global__ void after_odd_array(float *g, int n) {
    __shared__ float first[2], s[4096];
    int t = threadIdx.x;
    ((volatile float *)first)[t] = ((volatile float *)s)[n] = n;
    __syncthreads();
    float r = 0;
    SUM(4 * t);
    g[t] = r + ((volatile float *)first)[n];
}
