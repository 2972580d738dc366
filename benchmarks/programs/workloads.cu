// workloads REPEATS: Thrust's sort and a sparse gather, each beside one CPU thread doing the same.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "problems.h"

constexpr int ROWS = 1 << 16, LONGEST_ROW = 32;

template <class T>
using OnHost = thrust::host_vector<T>;
template <class T>
using OnDevice = thrust::device_vector<T>;

template <class Work>
void report(const char* name, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
  std::printf("launch %s %lld\n", name, static_cast<long long>(taken.count()));
}

void sort(std::mt19937& random) {
  OnHost<unsigned> keys(ELEMENTS);
  std::generate(keys.begin(), keys.end(), std::ref(random));
  OnDevice<unsigned> on_device = keys;
  report("sort", [&] { thrust::sort(on_device.begin(), on_device.end()); });
  report("native-sort", [&] { std::sort(keys.data(), keys.data() + ELEMENTS); });
  require(OnHost<unsigned>(on_device) == keys, "sort");
}

// A compressed sparse matrix, with rows of any length, times a vector.
struct Product {
  const int *starts, *columns;
  const float *values, *x;
  float* y;

  __host__ __device__ void row(int i) const {
    float sum = 0;
    for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * x[columns[k]];
    y[i] = sum;
  }
};

__global__ void gather(Product product) { product.row(blockIdx.x * blockDim.x + threadIdx.x); }

template <template <class> class Vector>
struct Operands {
  Vector<int> starts, columns;
  Vector<float> values, x, y;

  Product product() {
    const auto raw = [](auto& vector) { return thrust::raw_pointer_cast(vector.data()); };
    return {raw(starts), raw(columns), raw(values), raw(x), raw(y)};
  }
};

void multiply(std::mt19937& random) {
  Operands<OnHost> host{{0}, {}, {}, small_integers(ELEMENTS, 1), Floats(ROWS)};
  for (int i = 0; i < ROWS; ++i) {
    for (int k = random() % (LONGEST_ROW + 1); k; --k) host.columns.push_back(random() % ELEMENTS);
    host.starts.push_back(host.columns.size());
  }
  host.values = small_integers(host.columns.size(), 2);
  Operands<OnDevice> device{host.starts, host.columns, host.values, host.x, host.y};
  report("gather", [&] {
    gather<<<ROWS / BLOCK, BLOCK>>>(device.product());
    cudaDeviceSynchronize();
  });
  report("native-gather", [product = host.product()] {
    for (int i = 0; i < ROWS; ++i) product.row(i);
  });
  require(OnHost<float>(device.y) == host.y, "gather");
}

int main(int argc, char** argv) {
  const int repeats = parse_repeats(argc, argv);
  std::mt19937 random;
  for (int k = 0; k < repeats; ++k) sort(random);
  for (int k = 0; k < repeats; ++k) multiply(random);
}
