// Thrust's algorithms against the standard library's.
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "check.cuh"

using check::tabulate;
using thrust::device_vector;

// Many tiles of every algorithm, and a partial one.
constexpr int COUNT = 50021;

template <class T>
std::vector<T> to_host(const device_vector<T>& values) {
  std::vector<T> copy(values.size());
  thrust::copy(values.begin(), values.end(), copy.begin());
  return copy;
}

template <class T>
void sort(const char* name, std::vector<T> values) {
  device_vector<T> device(values);
  thrust::sort(device.begin(), device.end());
  std::sort(values.begin(), values.end());
  check::equal(name, to_host(device), values);
}

void sort_by_key(const std::vector<int>& keys) {
  device_vector<int> device_keys(keys), device_order(keys.size());
  thrust::sequence(device_order.begin(), device_order.end());
  thrust::stable_sort_by_key(device_keys.begin(), device_keys.end(), device_order.begin());
  auto order = tabulate<int>(keys.size(), [](int i) { return i; });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  check::equal("sort by key", to_host(device_order), order);
}

struct ByLastDigits {
  __host__ __device__ bool operator()(int a, int b) const { return a % 100 < b % 100; }
};

void merge_sort(std::vector<int> values) {
  device_vector<int> device(values);
  thrust::stable_sort(device.begin(), device.end(), ByLastDigits());
  std::stable_sort(values.begin(), values.end(), ByLastDigits());
  check::equal("sort with a comparator", to_host(device), values);
}

void scans(const std::vector<int>& values) {
  device_vector<int> device(values), sums(values.size());
  std::vector<int> expected(values.size());
  thrust::inclusive_scan(device.begin(), device.end(), sums.begin());
  std::inclusive_scan(values.begin(), values.end(), expected.begin());
  check::equal("inclusive scan", to_host(sums), expected);
  thrust::exclusive_scan(device.begin(), device.end(), sums.begin(), 5);
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 5);
  check::equal("exclusive scan", to_host(sums), expected);
}

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x % 2 != 0; }
};

struct Halve {
  __host__ __device__ double operator()(int x) const { return 0.5 * x; }
};

void reductions(const std::vector<int>& values) {
  device_vector<int> device(values);
  device_vector<double> halves(values.size());
  thrust::transform(device.begin(), device.end(), halves.begin(), Halve());
  check::that("transform and reduce", thrust::reduce(halves.begin(), halves.end()) ==
                                          0.5 * std::accumulate(values.begin(), values.end(), 0));
  check::that("max element", thrust::max_element(device.begin(), device.end()) - device.begin() ==
                                 std::max_element(values.begin(), values.end()) - values.begin());
  check::that("count if", thrust::count_if(device.begin(), device.end(), IsOdd()) ==
                              std::count_if(values.begin(), values.end(), IsOdd()));
}

void selection(std::vector<int> values) {
  device_vector<int> device(values), odd(values.size());
  odd.resize(thrust::copy_if(device.begin(), device.end(), odd.begin(), IsOdd()) - odd.begin());
  values.erase(std::remove_if(values.begin(), values.end(), std::not_fn(IsOdd())), values.end());
  check::equal("copy if", to_host(odd), values);
}

void runs(std::vector<int> values) {
  std::sort(values.begin(), values.end());
  device_vector<int> device(values), keys(values.size()), counts(values.size());
  auto ends = thrust::reduce_by_key(device.begin(), device.end(), thrust::make_constant_iterator(1),
                                    keys.begin(), counts.begin());
  counts.resize(ends.second - counts.begin());
  std::vector<int> distinct = values;
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  check::equal("histogram by key", to_host(counts), tabulate<int>(distinct.size(), [&](int i) {
                 auto run = std::equal_range(values.begin(), values.end(), distinct[i]);
                 return run.second - run.first;
               }));
  device.resize(thrust::unique(device.begin(), device.end()) - device.begin());
  check::equal("unique", to_host(device), distinct);
}

int main() {
  auto word = [](int i) { return static_cast<int>(scramble(i)); };
  auto small = tabulate<int>(COUNT, [&](int i) { return word(i) % 3000; });
  sort("sort of int", tabulate<int>(COUNT, word));
  sort("sort of a few int", tabulate<int>(100, word));
  sort("sort of long long",
       tabulate<long long>(COUNT, [&](int i) { return word(i) * 987654321LL; }));
  sort("sort of float", tabulate<float>(COUNT, [&](int i) { return word(i) / 1000.0f; }));
  sort_by_key(small);
  merge_sort(small);
  scans(small);
  reductions(small);
  selection(small);
  runs(small);
  return check::status();
}
