// Every state space, generic addresses, kernel parameters and accesses of every width.
#include <cuda_pipeline.h>

#include <cstring>

#include "check.cuh"

using check::Buffer;
using check::tabulate;

__host__ __device__ int local_arrays(int i) {
  int counts[23] = {};
  signed char bytes[9] = {1, -2, 3, -4, 5, -6, 7, -8, 9};
  double halves[5];
  for (int k = 0; k < 5; ++k) halves[k] = 0.5 * (i + k);
  for (int k = 0; k < 40; ++k) counts[scramble(i + k) % 23] += bytes[(i + k) % 9]++;
  return 100 * counts[i % 23] + counts[0] + static_cast<int>(2 * halves[i % 5]);
}

__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
const int host_primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ int scratch[192];

__device__ __noinline__ int load(const int* pointer) { return *pointer; }
__device__ __noinline__ void store(int* pointer, int value) { *pointer = value; }

__device__ __noinline__ int space_of(const void* pointer) {
  return __isShared(pointer) + 2 * __isLocal(pointer) + 3 * __isConstant(pointer);
}

// One instruction reaches four spaces, each from a quarter of the lanes.
__device__ int generic_pointers(int i) {
  __shared__ int shared[96];
  int local[4] = {};
  int* writable[] = {&scratch[i], &shared[threadIdx.x], &local[i / 4 % 4]};
  if (i % 4 < 3) store(writable[i % 4], 100 + i);
  const int* readable = i % 4 < 3 ? writable[i % 4] : &primes[i / 4 % 8];
  return 10 * load(readable) + space_of(readable);
}

__device__ int shared_window(int i) {
  __shared__ int shared[96];
  auto address = static_cast<unsigned>(__cvta_generic_to_shared(&shared[threadIdx.x]));
  asm volatile("st.shared.s32 [%0], %1;" : : "r"(address), "r"(3 * i) : "memory");
  return load(static_cast<int*>(__cvta_shared_to_generic(address)));
}

struct Node {
  short weight;
  const Node* next;
  double scale;
};

__device__ Node tail = {-7, nullptr, 0.25};
__device__ Node head = {300, &tail, -1.5};
__device__ const char* greeting = "lanes";
__device__ int partly_set[6] = {4, 5};
__device__ int* into_the_middle = &partly_set[1];
__device__ float grid_of_floats[2][3] = {{0.5f, 1.5f, 2.5f}, {-1.0f}};

__device__ double initialisers(int i) {
  double total = greeting[i % 6] + partly_set[i % 6] + *into_the_middle;
  for (const Node* node = &head; node; node = node->next) total += node->weight * node->scale;
  return total + grid_of_floats[i % 2][i % 3];
}

double expected_initialisers(int i) {
  const int integers[6] = {4, 5};
  const float floats[2][3] = {{0.5f, 1.5f, 2.5f}, {-1.0f}};
  return "lanes"[i % 6] + integers[i % 6] + 5 - 450 - 1.75 + floats[i % 2][i % 3];
}

__constant__ double coefficients[4];
__device__ unsigned launches = 40;

__device__ double polynomial(int i) {
  if (i == 0) ++launches;
  return coefficients[i % 4] * i + coefficients[0];
}

void symbols() {
  const double values[4] = {1, -2, 0.5, 8};
  CUDA(cudaMemcpyToSymbol(coefficients, values, sizeof values));
  auto expected = [&](int i) { return values[i % 4] * i + values[0]; };
  check::on_device<polynomial>("constants set by the host", expected);
  check::on_device<polynomial>("constants kept between launches", expected);
  unsigned count = 0;
  CUDA(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  check::that("variables kept between launches", count == 42);
}

__global__ void reverse(int* out, int count) {
  __shared__ char fixed[3];  // An odd size, after which the dynamic part must still be aligned.
  extern __shared__ __align__(16) int dynamic[];
  extern __shared__ __align__(16) int4 same_bytes[];
  if (threadIdx.x < 3) fixed[threadIdx.x] = threadIdx.x;
  for (int k = threadIdx.x; k < count; k += blockDim.x) dynamic[k] = k;
  __syncthreads();
  out[threadIdx.x] = same_bytes[count / 4 - 1 - threadIdx.x].w + fixed[threadIdx.x % 3];
}

void dynamic_shared(const char* name, int bytes) {
  Buffer<int> out(64);
  CUDA(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  reverse<<<1, 64, bytes>>>(out, bytes / 4);
  check::each(name, out, [=](int i) { return bytes / 4 - 1 - 4 * i + i % 3; });
}

struct Settings {
  char tag;
  double scale;
  int table[50];
  short offset;
  float4 corner;
};

__host__ __device__ double setting(const Settings& s, int i) {
  return s.tag + s.scale * s.table[i % 50] + s.offset + s.corner.w;
}

__global__ void by_value(signed char before, Settings s, short after, double* out) {
  out[threadIdx.x] = before + setting(s, threadIdx.x) + after;
}

// Each thread changes a copy of its own.
__global__ void modified(Settings s, double* out) {
  s.table[threadIdx.x % 50] += threadIdx.x;
  out[threadIdx.x] = setting(s, threadIdx.x) + setting(s, threadIdx.x + 1);
}

__global__ void by_address(const __grid_constant__ Settings s, int* out) {
  out[threadIdx.x] = load(&s.table[threadIdx.x % 50]);
}

void parameters() {
  Settings s{'a', 0.5, {}, -9, {1, 2, 3, 4}};
  for (int k = 0; k < 50; ++k) s.table[k] = k * k;
  Buffer<double> out(64);
  by_value<<<1, 64>>>(-5, s, -600, out);
  check::each("struct parameter", out, [&](int i) { return setting(s, i) - 605; });
  modified<<<1, 64>>>(s, out);
  check::each("modified parameter", out,
              [&](int i) { return setting(s, i) + 0.5 * i + setting(s, i + 1); });
  Buffer<int> entries(64);
  by_address<<<1, 64>>>(s, entries);
  check::each("grid constant", entries, [&](int i) { return s.table[i % 50]; });
}

template <class Vector>
__global__ void reverse_vectors(const Vector* __restrict__ in, Vector* __restrict__ out) {
  __shared__ Vector staged[64];
  Vector v = in[threadIdx.x];
  staged[threadIdx.x] = v;
  __syncthreads();
  v = staged[63 - threadIdx.x];
  v.y = v.x + v.y;
  out[threadIdx.x] = v;
}

template <class Vector>
void vectors(const char* name) {
  using T = decltype(Vector::x);
  constexpr int width = sizeof(Vector) / sizeof(T);
  auto element = [](int k) { return k % 101 - 50; };
  Buffer<T> in(tabulate<T>(64 * width, element)), out(64 * width);
  reverse_vectors<<<1, 64>>>(reinterpret_cast<Vector*>(in.get()),
                             reinterpret_cast<Vector*>(out.get()));
  check::each(name, out, [&](int k) {
    int first = (63 - k / width) * width;
    return element(first + k % width) + (k % width == 1 ? element(first) : 0);
  });
}

template <class T>
__global__ void widen(const T* in, long long* out) {
  __shared__ T staged[64];
  int i = threadIdx.x;
  staged[i] = __ldcg(in + i);
  __syncthreads();
  const volatile T* unoptimised = in;
  __stcs(out + i, 1LL * __ldg(in + i) + staged[i ^ 1] + unoptimised[i ^ 2]);
}

template <class T>
void narrow_loads(const char* name) {
  std::vector<T> values = tabulate<T>(64, scramble);
  Buffer<T> in(values);
  Buffer<long long> out(64);
  widen<T><<<1, 64>>>(in, out);
  check::each(name, out, [&](int i) { return 1LL * values[i] + values[i ^ 1] + values[i ^ 2]; });
}

__host__ __device__ unsigned long long unaligned_copies(int i) {
  unsigned char bytes[40];
  memset(bytes, i, sizeof bytes);
  unsigned long long word = 0x0123456789abcdefULL * (i + 1);
  memcpy(bytes + i % 13, &word, 1 + i % 8);
  memcpy(&word, bytes + i % 11, sizeof word);
  return word;
}

__global__ void copy_asynchronously(const int4* in, int* out) {
  __shared__ int4 staged[64];
  __pipeline_memcpy_async(&staged[threadIdx.x], &in[threadIdx.x], sizeof(int4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x].z;
}

void asynchronous_copy() {
  Buffer<int> in(tabulate<int>(256, [](int k) { return k; })), out(64);
  copy_asynchronously<<<1, 64>>>(reinterpret_cast<int4*>(in.get()), out);
  check::each("asynchronous copy", out, [](int i) { return 4 * (63 - i) + 2; });
}

int main() {
  check::same_as_host<local_arrays>("local arrays");
  check::on_device<generic_pointers>("generic pointers", [](int i) {
    return 10 * (i % 4 < 3 ? 100 + i : host_primes[i / 4 % 8]) + i % 4;
  });
  check::on_device<shared_window>("shared window", [](int i) { return 3 * i; });
  check::on_device<initialisers>("initialisers", expected_initialisers);
  symbols();
  dynamic_shared("dynamic shared memory", 1024);
  dynamic_shared("dynamic shared memory over 48 KB", 60 * 1024);
  parameters();
  vectors<char2>("char2");
  vectors<char4>("char4");
  vectors<short4>("short4");
  vectors<int2>("int2");
  vectors<float3>("float3");
  vectors<float4>("float4");
  vectors<double2>("double2");
  narrow_loads<signed char>("signed bytes");
  narrow_loads<unsigned char>("unsigned bytes");
  narrow_loads<short>("signed shorts");
  narrow_loads<unsigned short>("unsigned shorts");
  narrow_loads<int>("signed words");
  check::same_as_host<unaligned_copies>("memcpy and memset");
  asynchronous_copy();
  return check::status();
}
