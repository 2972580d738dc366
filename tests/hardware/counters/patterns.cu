// One kernel for each pattern of access or control flow, launched once as two blocks of two warps.
// record.py records what a GPU counts for each.
#include "../../programs/device/check.cuh"

using Pattern = void (*)(char* in, char* out);

std::vector<Pattern> patterns;

// The body sees the thread's index i in the grid, t in the block and lane in the warp.
#define PATTERN(name, T, ...)                                                \
  extern "C" __global__ void name(char* in_bytes, char* out_bytes) {         \
    [[maybe_unused]] const T* in = reinterpret_cast<const T*>(in_bytes);     \
    [[maybe_unused]] T* out = reinterpret_cast<T*>(out_bytes);               \
    [[maybe_unused]] int i = thread_index(), t = threadIdx.x, lane = t % 32; \
    __VA_ARGS__;                                                             \
  }                                                                          \
  const Pattern name##_listed = patterns.emplace_back(name)

struct Particle {
  float x, y, z, mass, charge;
};

PATTERN(global_contiguous, float, out[i] = in[i]);
PATTERN(global_offset_1, float, out[i] = in[i + 1]);
PATTERN(global_offset_8, float, out[i] = in[i + 8]);
PATTERN(global_reversed, float, out[i] = in[i ^ 31]);
PATTERN(global_stride_2, float, out[i] = in[2 * i]);
PATTERN(global_stride_3, float, out[i] = in[3 * i]);
PATTERN(global_stride_8, float, out[i] = in[8 * i]);
PATTERN(global_stride_32, float, out[i] = in[32 * i]);
PATTERN(global_store_offset_1, float, out[i + 1] = in[i]);
PATTERN(global_store_stride_4, float, out[4 * i] = in[i]);
PATTERN(global_broadcast, float, out[i] = in[i / 32]);
PATTERN(global_store_one_word, float, out[i / 32] = in[i]);
PATTERN(global_pairs, float, out[i] = in[i / 2]);
PATTERN(global_gather, float, out[i] = in[scramble(i) % 512]);
PATTERN(global_scatter, float, out[scramble(i) % 512] = in[i]);
PATTERN(global_read_only, float, out[i] = __ldg(in + 2 * i));
PATTERN(global_struct_field, Particle, out[i].mass = in[i].y);
PATTERN(global_struct_whole, Particle, out[i] = in[i]);
PATTERN(global_1_byte, char, out[i] = in[i]);
PATTERN(global_1_byte_offset_1, char, out[i] = in[i + 1]);
PATTERN(global_2_bytes, short, out[i] = in[i]);
PATTERN(global_8_bytes, double, out[i] = in[i]);
PATTERN(global_8_bytes_offset_1, double, out[i] = in[i + 1]);
PATTERN(global_8_bytes_stride_2, double, out[i] = in[2 * i]);
PATTERN(global_8_bytes_broadcast, double, out[i] = in[i / 32]);
PATTERN(global_16_bytes, float4, out[i] = in[i]);
PATTERN(global_16_bytes_offset_1, float4, out[i] = in[i + 1]);
PATTERN(global_16_bytes_stride_2, float4, out[i] = in[2 * i]);
PATTERN(global_16_bytes_broadcast, float4, out[i] = in[i / 32]);
PATTERN(global_adjacent_words, float, out[i] = in[2 * i] + in[2 * i + 1]);
PATTERN(global_one_lane, float, if (lane == 5) out[i] = in[i]);
PATTERN(global_first_12_lanes, float, if (lane < 12) out[i] = in[i]);
PATTERN(global_odd_lanes, float, if (lane % 2) out[i] = in[i]);
PATTERN(global_one_warp, float, if (i < 32) out[i] = in[i]);
PATTERN(global_atomic_contiguous, int, out[512 + i] = atomicAdd(out + i, i));
PATTERN(global_atomic_stride_8, int, out[2048 + i] = atomicAdd(out + 8 * i, i));
PATTERN(global_atomic_one_word, int, out[512 + i] = atomicExch(out, i));
PATTERN(global_atomic_four_words, int, out[512 + i] = atomicAdd(out + i % 4, i));
PATTERN(global_atomic_counter, int, atomicAdd(out, 1));
PATTERN(global_reduction_contiguous, float, atomicAdd(out + i, 1.0f));
PATTERN(global_reduction_gather, float, atomicAdd(out + scramble(i) % 512, 1.0f));

// Shared memory is left uninitialised, so that the body's accesses are the only ones.
#define SHARED(name, T, ...)                                     \
  PATTERN(name, T, extern __shared__ __align__(16) char bytes[]; \
          T* s = reinterpret_cast<T*>(bytes); __VA_ARGS__)

SHARED(shared_stride_1, float, out[i] = s[t]);
SHARED(shared_stride_2, float, out[i] = s[2 * t]);
SHARED(shared_stride_3, float, out[i] = s[3 * t]);
SHARED(shared_stride_4, float, out[i] = s[4 * t]);
SHARED(shared_stride_6, float, out[i] = s[6 * t]);
SHARED(shared_stride_8, float, out[i] = s[8 * t]);
SHARED(shared_stride_16, float, out[i] = s[16 * t]);
SHARED(shared_stride_17, float, out[i] = s[17 * t]);
SHARED(shared_stride_24, float, out[i] = s[24 * t]);
SHARED(shared_stride_32, float, out[i] = s[32 * t]);
SHARED(shared_stride_33, float, out[i] = s[33 * t]);
SHARED(shared_offset_1, float, out[i] = s[t + 1]);
SHARED(shared_broadcast, float, out[i] = s[t / 32]);
SHARED(shared_four_words_of_a_bank, float, out[i] = s[t % 4 * 32]);
SHARED(shared_gather, float, out[i] = s[scramble(i) % 512]);
SHARED(shared_first_12_lanes, float, if (lane < 12) out[i] = s[32 * t]);
SHARED(shared_store_stride_1, float, s[t] = in[i]);
SHARED(shared_store_stride_8, float, s[8 * t] = in[i]);
SHARED(shared_store_one_word, float, s[t / 32] = in[i]);
SHARED(shared_1_byte, char, out[i] = s[t]);
SHARED(shared_1_byte_stride_64, char, out[i] = s[64 * t]);
SHARED(shared_store_1_byte, char, s[t] = in[i]);
SHARED(shared_2_bytes, short, out[i] = s[t]);
SHARED(shared_8_bytes, double, out[i] = s[t]);
SHARED(shared_8_bytes_stride_2, double, out[i] = s[2 * t]);
SHARED(shared_8_bytes_stride_16, double, out[i] = s[16 * t]);
SHARED(shared_8_bytes_stride_17, double, out[i] = s[17 * t]);
SHARED(shared_8_bytes_broadcast, double, out[i] = s[t / 32]);
SHARED(shared_8_bytes_pairs, double, out[i] = s[t / 2]);
SHARED(shared_8_bytes_two_values, double, out[i] = s[t / 16 * 16]);
SHARED(shared_8_bytes_halves_alike, double, out[i] = s[t % 16]);
SHARED(shared_8_bytes_first_16_lanes, double, if (lane < 16) out[i] = s[t]);
SHARED(shared_8_bytes_gather, double, out[i] = s[scramble(i) % 512]);
SHARED(shared_store_8_bytes, double, s[t] = in[i]);
SHARED(shared_16_bytes, float4, out[i] = s[t]);
SHARED(shared_16_bytes_stride_2, float4, out[i] = s[2 * t]);
SHARED(shared_16_bytes_stride_8, float4, out[i] = s[8 * t]);
SHARED(shared_16_bytes_stride_9, float4, out[i] = s[9 * t]);
SHARED(shared_16_bytes_broadcast, float4, out[i] = s[t / 32]);
SHARED(shared_16_bytes_pairs, float4, out[i] = s[t / 2]);
SHARED(shared_16_bytes_alternate, float4, out[i] = s[t % 2]);
SHARED(shared_16_bytes_four_values, float4, out[i] = s[t / 8 * 8]);
SHARED(shared_16_bytes_quarters_alike, float4, out[i] = s[t % 8]);
SHARED(shared_16_bytes_first_8_lanes, float4, if (lane < 8) out[i] = s[t]);
SHARED(shared_16_bytes_gather, float4, out[i] = s[scramble(i) % 512]);
SHARED(shared_store_16_bytes, float4, s[t] = in[i]);
SHARED(shared_store_16_bytes_stride_2, float4, s[2 * t] = in[i]);
SHARED(shared_atomic_stride_1, int, out[i] = atomicAdd(s + t, i));
SHARED(shared_atomic_stride_4, int, out[i] = atomicAdd(s + 4 * t, i));
SHARED(shared_atomic_one_word, int, out[i] = atomicExch(s, i));
SHARED(shared_atomic_four_words, int, out[i] = atomicAdd(s + t % 4, i));
SHARED(shared_atomic_gather, int, out[i] = atomicAdd(s + scramble(i) % 64, i));
SHARED(shared_atomic_increment, int, atomicAdd(s + t % 4, 1));
SHARED(shared_atomic_float, float, out[i] = atomicAdd(s + t, 1.0f));

// Four loads in PTX, which ptxas merges into one.
PATTERN(shared_adjacent_words, float, __shared__ float s[256]; s[t] = in[i]; __syncthreads();
        out[i] = s[4 * t] + s[4 * t + 1] + s[4 * t + 2] + s[4 * t + 3]);

__device__ __noinline__ unsigned load(const unsigned* pointer) { return *pointer; }

SHARED(generic_halves, unsigned, out[i] = load(lane < 16 ? in + 2 * i : s + 4 * t));

// Loops that cannot be unrolled or predicated away.
__device__ unsigned churn(unsigned x, int times) {
#pragma unroll 1
  for (int k = 0; k < times; ++k) x = scramble(x);
  return x;
}

PATTERN(branch_by_warp, unsigned, out[i] = t < 32 ? churn(i, 8) : churn(in[i], 3) + 1);
PATTERN(branch_by_lane, unsigned, out[i] = t % 2 ? churn(i, 8) : churn(in[i], 3) + 1);
PATTERN(branch_uneven_loop, unsigned, out[i] = churn(in[i], lane));

// Indices come from `in`, which holds zeros that the compiler cannot know.
__device__ int store_and_load(int value, int store_at, int load_at) {
  int values[256];
  values[store_at] = value;
  return values[load_at];
}

PATTERN(local_same_index, int, out[i] = store_and_load(i, in[i], in[i + 128]));
PATTERN(local_own_index, int, out[i] = store_and_load(i, in[i] + lane, in[i + 128] + lane));

// In local memory in PTX, but ptxas selects among registers instead.
__device__ int look_up(int first, int index) {
  int values[8];
  for (int k = 0; k < 8; ++k) values[k] = first + k;
  return values[index];
}

PATTERN(local_small_table, int, out[i] = look_up(i, in[i]));

int main() {
  check::Buffer<char> in(1 << 16), out(1 << 16);
  for (Pattern pattern : patterns) {
    pattern<<<2, 64, 16384>>>(in, out);
    CUDA(cudaGetLastError());
  }
  CUDA(cudaDeviceSynchronize());
}
