// The device's heap: malloc, free, new and delete.
#include "check.cuh"

using check::Buffer;

__host__ __device__ int scratch_space(int i) {
  int count = 1 + i % 37, total = 0;
  auto* values = static_cast<volatile int*>(malloc(count * sizeof(int)));
  for (int k = 0; k < count; ++k) values[k] = i * k;
  for (int k = 0; k < count; ++k) total += values[k];
  total += reinterpret_cast<uintptr_t>(values) % 16;
  free(const_cast<int*>(values));
  return total;
}

struct Link {
  int value;
  Link* next;
  __device__ Link(int value, Link* next) : value(value), next(next) {}
  __device__ virtual ~Link() {}
  __device__ virtual int worth() const { return value; }
};

struct DoubleLink : Link {
  using Link::Link;
  __device__ int worth() const override { return 2 * value; }
};

__global__ void build_lists(Link** lists) {
  int i = thread_index();
  for (int k = 1; k <= i % 7; ++k)
    lists[i] = i % 2 ? new DoubleLink(k, lists[i]) : new Link(k, lists[i]);
}

// Each list is freed by another thread, in another launch.
__global__ void consume_lists(Link** lists, int* out) {
  int i = gridDim.x * blockDim.x - 1 - thread_index();
  for (Link *link = lists[i], *next; link; link = next) {
    out[i] += link->worth();
    next = link->next;
    delete link;
  }
}

void lists_between_kernels() {
  Buffer<Link*> lists(120);
  Buffer<int> out(120);
  build_lists<<<3, 40>>>(lists);
  consume_lists<<<2, 60>>>(lists, out);
  check::each("lists kept between launches", out,
              [](int i) { return (1 + i % 2) * (i % 7) * (i % 7 + 1) / 2; });
}

__device__ int one_array_a_block(int i) {
  __shared__ int* values;
  if (threadIdx.x == 0) values = new int[blockDim.x + 1]();
  __syncthreads();
  values[threadIdx.x] = i;
  atomicAdd(&values[blockDim.x], 1);
  __syncthreads();
  int result = values[blockDim.x - 1 - threadIdx.x] + values[blockDim.x];
  __syncthreads();
  if (threadIdx.x == 0) delete[] values;
  return result;
}

__global__ void allocate_repeatedly(size_t bytes, int times, int* successes) {
  for (int k = 0; k < times; ++k) {
    auto* block = static_cast<volatile char*>(malloc(bytes));
    if (block) block[bytes - 1] = 1;
    *successes += block != nullptr;
    free(const_cast<char*>(block));
  }
}

int successes(size_t bytes, int times) {
  Buffer<int> count(1);
  allocate_repeatedly<<<1, 1>>>(bytes, times, count);
  return count.read()[0];
}

int main() {
  CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
  check::same_as_host<scratch_space>("malloc in every lane");
  lists_between_kernels();
  check::on_device<one_array_a_block>("one array a block",
                                      [](int i) { return i / 96 * 96 + 95 - i % 96 + 96; });
  check::that("freed memory can be had again", successes(1 << 20, 100) == 100);
  check::that("the heap is as large as asked", successes(12 << 20, 1) == 1);
  check::that("malloc beyond the heap gives null", successes(size_t{1} << 30, 1) == 0);
  return check::status();
}
