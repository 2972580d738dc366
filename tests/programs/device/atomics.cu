// Every atomic operation under contention, in global and shared memory and through generic
// pointers. Each result is the same in whatever order the threads arrive.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cuda/atomic>

#include "check.cuh"

using check::Buffer;
using u64 = unsigned long long;

constexpr int BLOCKS = 3, THREADS = 80, CELLS = 5;

// An update is what thread i does to a cell, and what that means when done alone.
#define UPDATE(Name, Type, initial, atomically, alone)               \
  struct Name {                                                      \
    using T = Type;                                                  \
    static constexpr const char* name = #Name;                       \
    static T start() { return initial; }                             \
    static __device__ void apply(T* cell, int i) { atomically; }     \
    static T expect(T old, [[maybe_unused]] int i) { return alone; } \
  }

__host__ __device__ int word(int i) { return static_cast<int>(scramble(i)); }
__host__ __device__ long long wide(int i) { return word(i) * 1000003LL; }

__device__ void multiply(unsigned* cell, unsigned factor) {
  for (unsigned seen = 0, old; (old = atomicCAS(cell, seen, seen * factor)) != seen;) seen = old;
}

template <class T>
__device__ void add_by_swapping(T* cell, T amount) {
  for (T seen = 0, old; (old = atomicCAS(cell, seen, T(seen + amount))) != seen;) seen = old;
}

template <class T>
using Ref = cuda::atomic_ref<T, cuda::thread_scope_device>;

UPDATE(Add, int, 5, atomicAdd(cell, i - 99), old + i - 99);
UPDATE(Subtract, unsigned, 5, atomicSub(cell, i), old - i);
UPDATE(Add64, u64, 5, atomicAdd(cell, wide(i)), old + wide(i));
UPDATE(AddFloat, float, 5, atomicAdd(cell, 0.25f * i), old + 0.25f * i);
UPDATE(AddDouble, double, 5, atomicAdd(cell, 0.125 * word(i)), old + 0.125 * word(i));
UPDATE(AddHalf, __half, 5.0f, atomicAdd(cell, __half(0.5f)), float(old) + 0.5f);
UPDATE(AddBfloat16, __nv_bfloat16, 5.0f, atomicAdd(cell, __nv_bfloat16(1.0f)), float(old) + 1);
UPDATE(AddSystem, int, 5, atomicAdd_system(cell, i), old + i);
UPDATE(Min, int, 0, atomicMin(cell, word(i)), std::min(old, word(i)));
UPDATE(Max, int, -9, atomicMax(cell, word(i)), std::max(old, word(i)));
UPDATE(MinUnsigned, unsigned, ~0u, atomicMin(cell, scramble(i)), std::min(old, scramble(i)));
UPDATE(MaxUnsigned, unsigned, 0, atomicMax(cell, scramble(i)), std::max(old, scramble(i)));
UPDATE(Min64, long long, 0, atomicMin(cell, wide(i)), std::min(old, wide(i)));
UPDATE(MaxUnsigned64, u64, 0, atomicMax(cell, u64(wide(i))), std::max(old, u64(wide(i))));
UPDATE(And, unsigned, ~0u, atomicAnd(cell, ~(1u << i % 15)), old & ~(1u << i % 15));
UPDATE(Or64, u64, 0, atomicOr(cell, 1ULL << i % 60), old | 1ULL << i % 60);
UPDATE(Xor, int, 0, atomicXor(cell, word(i)), old ^ word(i));
UPDATE(Increment, unsigned, 3, atomicInc(cell, 6), old >= 6 ? 0 : old + 1);
UPDATE(Decrement, unsigned, 9, atomicDec(cell, 6), old == 0 || old > 6 ? 6 : old - 1);
UPDATE(Swap, unsigned, 1, multiply(cell, 2 * i + 1), old * (2 * i + 1));
UPDATE(Swap16, unsigned short, 1, add_by_swapping<T>(cell, 999 * i), old + 999 * i);
UPDATE(Swap64, u64, 1, add_by_swapping<T>(cell, wide(i)), old + wide(i));
UPDATE(RefAdd, long long, 1, Ref<T>(*cell).fetch_add(wide(i)), old + wide(i));
UPDATE(RefMax, float, 1, Ref<T>(*cell).fetch_max(word(i)), std::max(old, float(word(i))));
UPDATE(RefAddByte, unsigned char, 1, Ref<T>(*cell).fetch_add(i), old + i);

template <class Update>
__device__ __noinline__ void apply_generically(typename Update::T* cell, int i) {
  Update::apply(cell, i);
}

// Every block updates the first CELLS cells, and a shared copy of the next CELLS that are its own.
template <class Update, class T>
__global__ void contend(T* cells) {
  __shared__ alignas(8) unsigned char bytes[8 * sizeof(T)];
  T* shared = reinterpret_cast<T*>(bytes);
  T* own = cells + CELLS * (1 + blockIdx.x);
  int i = thread_index();
  if (threadIdx.x < CELLS) shared[threadIdx.x] = own[threadIdx.x];
  __syncthreads();
  Update::apply(cells + i % CELLS, i);
  Update::apply(shared + i % CELLS, i);
  apply_generically<Update>((i % 2 ? shared : cells) + i % CELLS, i + 1);
  __syncthreads();
  if (threadIdx.x < CELLS) own[threadIdx.x] = shared[threadIdx.x];
}

template <class Update>
void check_update() {
  using T = typename Update::T;
  std::vector<T> expected(CELLS * (1 + BLOCKS), Update::start());
  Buffer<T> cells(expected);
  contend<Update, T><<<BLOCKS, THREADS>>>(cells);
  for (int i = 0; i < BLOCKS * THREADS; ++i) {
    T &global = expected[i % CELLS], &shared = expected[CELLS * (1 + i / THREADS) + i % CELLS];
    global = Update::expect(global, i);
    shared = Update::expect(shared, i);
    T& either = i % 2 ? shared : global;
    either = Update::expect(either, i + 1);
  }
  check::that(Update::name, cells.read() == expected);
}

template <class... Updates>
void check_updates() {
  (check_update<Updates>(), ...);
}

// Both leave 0, 1, ..., threads in `seen`, in some order. Its last element is the contended one.
__global__ void take_tickets(int* seen) {
  seen[thread_index()] = atomicAdd(seen + gridDim.x * blockDim.x, 1);
}

__global__ void exchange(int* seen) {
  seen[thread_index()] = atomicExch(seen + gridDim.x * blockDim.x, thread_index() + 1);
}

void old_values(const char* name, void (*kernel)(int*)) {
  Buffer<int> seen(BLOCKS * THREADS + 1);
  kernel<<<BLOCKS, THREADS>>>(seen);
  std::vector<int> sorted = seen.read();
  std::sort(sorted.begin(), sorted.end());
  check::equal(name, sorted, check::tabulate<int>(sorted.size(), [](int i) { return i; }));
}

__global__ void add_pairs(__half2* cell) { atomicAdd(cell, __floats2half2_rn(1, -0.5f)); }

void packed_halves() {
  Buffer<__half2> cell(1);
  add_pairs<<<BLOCKS, THREADS>>>(cell);
  __half2 sum = cell.read()[0];
  check::that("AddHalf2", float(sum.x) == BLOCKS * THREADS && float(sum.y) == -0.5f * float(sum.x));
}

int main() {
  check_updates<Add, Subtract, Add64, AddFloat, AddDouble, AddHalf, AddBfloat16, AddSystem, Min,
                Max, MinUnsigned, MaxUnsigned, Min64, MaxUnsigned64, And, Or64, Xor, Increment,
                Decrement, Swap, Swap16, Swap64, RefAdd, RefMax, RefAddByte>();
  old_values("old values of add", take_tickets);
  old_values("old values of exchange", exchange);
  packed_halves();
  return check::status();
}
