// Correct uses of CUB's primitives for blocks and warps, with partial tiles and partial warps.
#include <algorithm>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <numeric>

#include "items.cuh"

constexpr int ITEMS = 3, LARGEST = 99;

template <class T, int THREADS, cub::BlockReduceAlgorithm ALGORITHM>
__global__ void reduce(const T* in, T* out, int count) {
  using Reduce = cub::BlockReduce<T, THREADS, ALGORITHM>;
  __shared__ typename Reduce::TempStorage storage;
  T item;
  if (threadIdx.x < count) item = in[threadIdx.x];
  const T sum = Reduce(storage).Reduce(item, Plus(), count);
  if (threadIdx.x == 0) *out = sum;
}

template <class T, int THREADS, cub::BlockScanAlgorithm ALGORITHM>
__global__ void scan(const T* in, T* out, int count) {
  constexpr bool BY_WARPS = THREADS % 32 == 0;
  using Load =
      cub::BlockLoad<T, THREADS, ITEMS,
                     BY_WARPS ? cub::BLOCK_LOAD_WARP_TRANSPOSE : cub::BLOCK_LOAD_TRANSPOSE>;
  using Store = cub::BlockStore<T, THREADS, ITEMS, cub::BLOCK_STORE_TRANSPOSE>;
  using Scan = cub::BlockScan<T, THREADS, ALGORITHM>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Scan::TempStorage scan;
    typename Store::TempStorage store;
  } storage;
  T items[ITEMS];
  Load(storage.load).Load(in, items, count);
  __syncthreads();
  Scan(storage.scan).InclusiveScan(items, items, Plus());
  __syncthreads();
  Store(storage.store).Store(out, items, count);
}

template <class T, int THREADS>
__global__ void merge_sort(const T* in, T* out, int count) {
  using Sort = cub::BlockMergeSort<T, THREADS, ITEMS>;
  __shared__ typename Sort::TempStorage storage;
  T items[ITEMS];
  cub::LoadDirectBlocked(threadIdx.x, in, items, count);
  Sort(storage).Sort(items, Less(), count, T(LARGEST));
  cub::StoreDirectBlocked(threadIdx.x, out, items, count);
}

template <class T, int THREADS>
__global__ void radix_sort(const T* in, T* out, int count) {
  using Sort = cub::BlockRadixSort<int, THREADS, ITEMS, T>;
  __shared__ typename Sort::TempStorage storage;
  T items[ITEMS];
  int keys[ITEMS];
  cub::LoadDirectBlocked(threadIdx.x, in, items, count, T(LARGEST));
  for (int i = 0; i < ITEMS; ++i) keys[i] = int(items[i]);
  Sort(storage).SortBlockedToStriped(keys, items);
  cub::StoreDirectStriped<THREADS>(threadIdx.x, out, items, count);
}

template <cub::BlockHistogramAlgorithm ALGORITHM>
__global__ void histogram(const int* in, int* out) {
  using Histogram = cub::BlockHistogram<int, 64, ITEMS, 64, ALGORITHM>;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ int bins[64];
  int items[ITEMS];
  cub::LoadDirectBlocked(threadIdx.x, in, items);
  Histogram(storage).Histogram(items, bins);
  __syncthreads();
  out[threadIdx.x] = bins[threadIdx.x];
}

// Where LANES is no power of two, these go through shared memory.
template <class T, int LANES>
__global__ void by_warp(const T* in, T* out) {
  using Reduce = cub::WarpReduce<T, LANES>;
  using Scan = cub::WarpScan<T, LANES>;
  __shared__ typename Reduce::TempStorage for_sum, for_segments;
  __shared__ typename Scan::TempStorage for_scan;
  if (threadIdx.x >= LANES) return;
  const T item = in[threadIdx.x];
  const T sum = Reduce(for_sum).Reduce(item, Plus(), 5);
  const T segment = Reduce(for_segments).HeadSegmentedReduce(item, threadIdx.x % 5 == 0, Plus());
  T prefix;
  Scan(for_scan).ExclusiveScan(item, prefix, Plus());
  if (threadIdx.x == 0) out[0] = sum, out[1] = segment;
  if (threadIdx.x == 5) out[2] = prefix;
}

template <class T, int THREADS>
void blocks(int count) {
  Array<T> in(count, 1);
  auto sums = in.numbers(), sorted = sums;
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  std::sort(sorted.begin(), sorted.end());
  auto result = [&](auto kernel, int given, int taken) {
    Array<T> out(taken);
    kernel<<<1, THREADS>>>(in.begin, out.begin, given);
    return out.numbers();
  };
  const int few = std::min(count, THREADS);
  for (auto kernel : {reduce<T, THREADS, cub::BLOCK_REDUCE_RAKING>,
                      reduce<T, THREADS, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>,
                      reduce<T, THREADS, cub::BLOCK_REDUCE_WARP_REDUCTIONS>}) {
    EXPECT(result(kernel, few, 1)[0] == sums[few - 1]);
  }
  for (auto kernel :
       {scan<T, THREADS, cub::BLOCK_SCAN_RAKING>, scan<T, THREADS, cub::BLOCK_SCAN_RAKING_MEMOIZE>,
        scan<T, THREADS, cub::BLOCK_SCAN_WARP_SCANS>}) {
    EXPECT(result(kernel, count, count) == sums);
  }
  EXPECT(result(radix_sort<T, THREADS>, count, count) == sorted);
  if constexpr (THREADS == 128) EXPECT(result(merge_sort<T, THREADS>, count, count) == sorted);
}

template <class T>
void warps() {
  for (auto kernel : {by_warp<T, 7>, by_warp<T, 16>, by_warp<T, 32>}) {
    Array<T> in(32, 1), out(3);
    kernel<<<1, 32>>>(in.begin, out.begin);
    const auto numbers = in.numbers();
    EXPECT(out.numbers() == std::vector(3, std::accumulate(&numbers[0], &numbers[5], 0)));
  }
}

int main() {
  for (int count : {1, 45, 200}) {
    blocks<int, 128>(count);
    blocks<Wide, 128>(count);
    blocks<int, 70>(count);
  }
  warps<int>();
  warps<Narrow>();
  for (auto kernel : {histogram<cub::BLOCK_HISTO_SORT>, histogram<cub::BLOCK_HISTO_ATOMIC>}) {
    Array<int> in(64 * ITEMS, 1), out(64);
    kernel<<<1, 64>>>(in.begin, out.begin);
    std::vector<int> expected(64);
    for (int sample : in.numbers()) ++expected[sample];
    EXPECT(out.numbers() == expected);
  }
  std::puts("ok");
}
