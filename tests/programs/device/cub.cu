// CUB's device-wide and block-wide algorithms against the standard library's.
#include <algorithm>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <functional>
#include <numeric>

#include "check.cuh"

using check::Buffer;
using check::tabulate;

// Many tiles of every algorithm, and a partial one.
constexpr int COUNT = 50021;

// CUB is called twice: first to ask how much scratch space it needs.
#define RUN(algorithm, ...)                             \
  do {                                                  \
    size_t bytes = 0;                                   \
    CUDA(algorithm(nullptr, bytes, __VA_ARGS__));       \
    Buffer<char> scratch(bytes);                        \
    CUDA(algorithm(scratch.get(), bytes, __VA_ARGS__)); \
  } while (false)

template <class T>
std::vector<T> first(const Buffer<int>& count, const Buffer<T>& values) {
  std::vector<T> all = values.read();
  all.resize(count.read()[0]);
  return all;
}

void sort_keys(std::vector<unsigned long long> keys) {
  Buffer<unsigned long long> in(keys), out(COUNT);
  RUN(cub::DeviceRadixSort::SortKeys, in.get(), out.get(), COUNT);
  std::sort(keys.begin(), keys.end());
  check::equal("radix sort of 64-bit keys", out.read(), keys);
}

void sort_pairs(const std::vector<float>& keys) {
  auto order = tabulate<int>(COUNT, [](int i) { return i; });
  Buffer<float> in(keys), out(COUNT);
  Buffer<int> order_in(order), order_out(COUNT);
  RUN(cub::DeviceRadixSort::SortPairsDescending, in.get(), out.get(), order_in.get(),
      order_out.get(), COUNT);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] > keys[b]; });
  check::equal("descending radix sort of float pairs", order_out.read(), order);
}

struct ByMagnitude {
  __host__ __device__ bool operator()(int a, int b) const { return abs(a) < abs(b); }
};

void merge_sort(std::vector<int> values) {
  Buffer<int> keys(values);
  RUN(cub::DeviceMergeSort::StableSortKeys, keys.get(), COUNT, ByMagnitude());
  std::stable_sort(values.begin(), values.end(), ByMagnitude());
  check::equal("merge sort", keys.read(), values);
}

template <class T>
void scan(const char* name, std::vector<T> values) {
  Buffer<T> in(values), out(COUNT);
  RUN(cub::DeviceScan::InclusiveSum, in.get(), out.get(), COUNT);
  std::partial_sum(values.begin(), values.end(), values.begin());
  check::equal(name, out.read(), values);
}

void reductions(const std::vector<int>& values) {
  Buffer<int> in(values), result(1);
  RUN(cub::DeviceReduce::Sum, in.get(), result.get(), COUNT);
  check::equal("sum", result.read(), {std::accumulate(values.begin(), values.end(), 0)});
  RUN(cub::DeviceReduce::Min, in.get(), result.get(), COUNT);
  check::equal("minimum", result.read(), {*std::min_element(values.begin(), values.end())});

  Buffer<int> offsets(tabulate<int>(31, [](int i) { return 50 * i * i; })), sums(30);
  RUN(cub::DeviceSegmentedReduce::Sum, in.get(), sums.get(), 30, offsets.get(), offsets.get() + 1);
  check::each("segmented sum", sums, [&](int i) {
    return std::accumulate(&values[50 * i * i], &values[50 * (i + 1) * (i + 1)], 0);
  });
}

struct IsNegative {
  __host__ __device__ bool operator()(int x) const { return x < 0; }
};

void selections(std::vector<int> values) {
  Buffer<int> in(values), out(COUNT), count(1);
  RUN(cub::DeviceSelect::If, in.get(), out.get(), count.get(), COUNT, IsNegative());
  std::vector<int> negative;
  std::copy_if(values.begin(), values.end(), std::back_inserter(negative), IsNegative());
  check::equal("select", first(count, out), negative);

  RUN(cub::DeviceSelect::Unique, in.get(), out.get(), count.get(), COUNT);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  check::equal("unique", first(count, out), values);
}

// The samples lie in [0, bins * width).
template <class T, class Level>
void histogram(const char* name, const std::vector<T>& samples, int bins, Level width) {
  Buffer<T> in(samples);
  Buffer<int> counts(bins);
  RUN(cub::DeviceHistogram::HistogramEven, in.get(), counts.get(), bins + 1, Level(0), bins * width,
      COUNT);
  std::vector<int> expected(bins);
  for (T sample : samples) ++expected[static_cast<int>(sample / width)];
  check::equal(name, counts.read(), expected);
}

__global__ void sort_and_scan(int* values) {
  using Sort = cub::BlockRadixSort<int, 128, 4>;
  using Scan = cub::BlockScan<int, 128>;
  __shared__ union {
    Sort::TempStorage sort;
    Scan::TempStorage scan;
  } storage;
  int items[4];
  cub::LoadDirectBlocked(threadIdx.x, values, items);
  Sort(storage.sort).Sort(items);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(items, items);
  cub::StoreDirectBlocked(threadIdx.x, values, items);
}

void block_algorithms(std::vector<int> values) {
  Buffer<int> device(values);
  sort_and_scan<<<1, 128>>>(device);
  std::sort(values.begin(), values.end());
  std::partial_sum(values.begin(), values.end(), values.begin());
  check::equal("block sort and scan", device.read(), values);
}

int main() {
  auto word = [](int i) { return static_cast<int>(scramble(i)); };
  auto small = [&](int i) { return word(i) % 3000; };
  sort_keys(tabulate<unsigned long long>(COUNT, [&](int i) { return word(i) * 987654321LL; }));
  sort_pairs(tabulate<float>(COUNT, [&](int i) { return small(i) + 0.5f; }));
  merge_sort(tabulate<int>(COUNT, small));
  scan("scan of int", tabulate<int>(COUNT, small));
  scan("scan of double", tabulate<double>(COUNT, word));
  reductions(tabulate<int>(COUNT, small));
  selections(tabulate<int>(COUNT, [&](int i) { return word(i) % 3; }));
  histogram("histogram of bytes", tabulate<unsigned char>(COUNT, word), 256, 1);
  histogram("histogram of floats",
            tabulate<float>(COUNT, [](int i) { return scramble(i) % 4096 / 4.0f; }), 512, 2.0f);
  block_algorithms(tabulate<int>(512, small));
  return check::status();
}
