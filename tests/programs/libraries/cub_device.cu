// Correct uses of CUB's device-wide algorithms, with scratch space that starts unwritten.
#include <algorithm>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <numeric>

#include "items.cuh"

#define RUN(algorithm, ...)                               \
  {                                                       \
    size_t bytes = 0;                                     \
    algorithm(nullptr, bytes, __VA_ARGS__);               \
    Array<char> scratch(bytes);                           \
    EXPECT(!algorithm(scratch.begin, bytes, __VA_ARGS__)) \
  }

void whole(int count) {
  Array<int> in(count, 3), out(count), more(count), result(2), bins(64);
  const auto numbers = in.numbers();
  auto expected = numbers;

  Array<Narrow> values(count, 3), sorted(count);
  RUN(cub::DeviceRadixSort::SortPairs, in.begin, out.begin, values.begin, sorted.begin, count);
  std::sort(expected.begin(), expected.end());
  EXPECT(sorted.numbers() == expected);

  RUN(cub::DeviceScan::ExclusiveSum, in.begin, out.begin, count);
  std::exclusive_scan(numbers.begin(), numbers.end(), expected.begin(), 0);
  EXPECT(out.numbers() == expected);

  RUN(cub::DeviceReduce::ArgMax, in.begin, result.begin, result.begin + 1, count);
  EXPECT(result.numbers()[0] == *std::max_element(numbers.begin(), numbers.end()));

  RUN(cub::DeviceHistogram::HistogramEven, in.begin, bins.begin, 65, 0, 64, count);
  EXPECT(bins.numbers()[0] == std::count(numbers.begin(), numbers.end(), 0));

  RUN(cub::DevicePartition::If, in.begin, out.begin, result.begin, count, IsOdd());
  EXPECT(result.numbers()[0] == std::count_if(numbers.begin(), numbers.end(), IsOdd()));

  RUN(cub::DeviceRunLengthEncode::Encode, in.begin, out.begin, more.begin, result.begin, count);
  EXPECT(result.numbers()[0] == (count + 2) / 3);
  RUN(cub::DeviceRunLengthEncode::NonTrivialRuns, in.begin, out.begin, more.begin, result.begin,
      count);
  EXPECT(result.numbers()[0] == (count + 1) / 3);
}

// There are enough segments, of enough sizes, for each of the sort's kernels.
void segmented(int segments) {
  std::vector<int> bounds{0};
  for (int i = 0; i < segments; ++i) bounds.push_back(bounds[i] + (i == 2 ? 9001 : i % 23 * 7));
  const int count = bounds.back();
  Array<int> offsets(segments + 1), in(count, 1), out(count), again(count), sums(segments);
  cudaMemcpy(offsets.begin, bounds.data(), bounds.size() * sizeof(int), cudaMemcpyHostToDevice);
  int *const begins = offsets.begin, *const ends = begins + 1;
  auto expected = in.numbers();
  std::vector<int> totals;
  for (int i = 0; i < segments; ++i) {
    const auto begin = expected.begin() + bounds[i], end = expected.begin() + bounds[i + 1];
    std::sort(begin, end);
    totals.push_back(std::accumulate(begin, end, 0));
  }
  RUN(cub::DeviceSegmentedReduce::Sum, in.begin, sums.begin, segments, begins, ends);
  RUN(cub::DeviceSegmentedSort::SortKeys, in.begin, out.begin, count, segments, begins, ends);
  RUN(cub::DeviceSegmentedRadixSort::SortKeys, in.begin, again.begin, count, segments, begins, ends,
      0, 6);
  EXPECT(sums.numbers() == totals && out.numbers() == expected && again.numbers() == expected);
}

int main() {
  for (int count : COUNTS) whole(count);
  segmented(9);
  segmented(601);
  std::puts("ok");
}
