// Correct uses of Thrust, most of them in place.
#include <thrust/adjacent_difference.h>
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/find.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/reduce.h>
#include <thrust/remove.h>
#include <thrust/reverse.h>
#include <thrust/scan.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <numeric>

#include "items.cuh"

using thrust::device;

template <class Key, class Value>
void sorts(int count) {
  Array<Key> keys(count, 1), alone(count, 1);
  Array<Value> values(count, 1);
  auto expected = keys.numbers();
  std::sort(expected.begin(), expected.end());
  thrust::sort(device, alone.begin, alone.end);
  thrust::sort_by_key(device, keys.begin, keys.end, values.begin);
  EXPECT(alone.numbers() == expected && values.numbers() == expected);
}

template <class T>
void sums(int count) {
  Array<T> items(count, 1), out(count);
  auto expected = items.numbers();
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  EXPECT(int(thrust::reduce(device, items.begin, items.end, T(0), Plus())) == expected.back());
  thrust::inclusive_scan(device, items.begin, items.end, items.begin, Plus());
  EXPECT(items.numbers() == expected);

  Array<T> values(count, 1);
  Array<short> keys(count, 5), distinct(count);
  const auto key = keys.numbers();
  expected = values.numbers();
  for (int i = 1; i < count; ++i) expected[i] += key[i] == key[i - 1] ? expected[i - 1] : 0;
  const thrust::equal_to<short> equal;
  const auto ends = thrust::reduce_by_key(device, keys.begin, keys.end, values.begin,
                                          distinct.begin, out.begin, equal, Plus());
  EXPECT(out.numbers(ends.second - out.begin).back() == expected.back());
  thrust::inclusive_scan_by_key(device, keys.begin, keys.end, values.begin, values.begin, equal,
                                Plus());
  EXPECT(values.numbers() == expected);
}

template <class T>
void selections(int count) {
  Array<T> items(count, 3), parted(count, 3), keys(count, 3), values(count, 3);
  auto expected = items.numbers(), halves = expected;
  std::stable_partition(halves.begin(), halves.end(), IsOdd());
  thrust::stable_partition(device, parted.begin, parted.end, IsOdd());
  EXPECT(parted.numbers() == halves);
  expected.erase(std::unique(expected.begin(), expected.end()), expected.end());
  T* end = thrust::unique_by_key(device, keys.begin, keys.end, values.begin).second;
  EXPECT(values.numbers(end - values.begin) == expected);
  end = thrust::unique(device, items.begin, items.end);
  EXPECT(items.numbers(end - items.begin) == expected);
  expected.erase(std::remove_if(expected.begin(), expected.end(), IsOdd()), expected.end());
  end = thrust::remove_if(device, items.begin, end, IsOdd());
  EXPECT(items.numbers(end - items.begin) == expected);
}

template <class T>
void ordered_ranges(int count) {
  Array<T> a(count, 1), b(count, 2), out(2 * count);
  auto numbers = a.numbers();
  EXPECT(thrust::max_element(device, a.begin, a.end) - a.begin ==
         std::max_element(numbers.begin(), numbers.end()) - numbers.begin());
  EXPECT(thrust::find_if(device, a.begin, a.end, IsOdd()) - a.begin ==
         std::find_if(numbers.begin(), numbers.end(), IsOdd()) - numbers.begin());
  thrust::sort(device, a.begin, a.end);
  thrust::sort(device, b.begin, b.end);
  const auto x = a.numbers(), y = b.numbers();
  std::vector<int> merged, common;
  std::merge(x.begin(), x.end(), y.begin(), y.end(), std::back_inserter(merged));
  std::set_intersection(x.begin(), x.end(), y.begin(), y.end(), std::back_inserter(common));
  T* end = thrust::set_intersection(device, a.begin, a.end, b.begin, b.end, out.begin);
  EXPECT(out.numbers(end - out.begin) == common);
  thrust::merge(device, a.begin, a.end, b.begin, b.end, out.begin);
  EXPECT(out.numbers() == merged);
  thrust::reverse(device, out.begin, out.end);
  thrust::adjacent_difference(device, out.begin, out.end, out.begin, Plus());
  std::adjacent_difference(merged.rbegin(), merged.rend(), merged.rbegin(), Plus());
  EXPECT(out.numbers() == std::vector<int>(merged.rbegin(), merged.rend()));
}

int main() {
  for (int count : COUNTS) {
    sorts<char, Wide>(count);
    sorts<double, int>(count);
    sorts<Narrow, short>(count);
    sums<long long>(count);
    sums<Narrow>(count);
    sums<Wide>(count);
    selections<int>(count);
    selections<Wide>(count);
    ordered_ranges<Narrow>(count);
  }
  std::puts("ok");
}
