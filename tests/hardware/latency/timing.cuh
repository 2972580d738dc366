// What the microbenchmarks share. Each prints CSV rows of quantity, value and unit.
#pragma once

#include <algorithm>
#include <string>

#include "../../programs/device/check.cuh"

inline void report(const std::string& quantity, double value, const char* unit) {
  std::printf("%s,%.*f,%s\n", quantity.c_str(), value < 1000 ? 2 : 0, value, unit);
}

// The median of five calls, after one that warms up.
template <class F>
double median(F measure) {
  measure();
  std::vector<double> values = check::tabulate<double>(5, [&](int) { return measure(); });
  std::sort(values.begin(), values.end());
  return values[2];
}

// For a launch that leaves one number in the `double*` that it is given.
template <class F>
double median_result(F launch) {
  check::Buffer<double> result(2);  // The second keeps computations alive.
  return median([&] {
    launch(result.get());
    return result.read()[0];
  });
}

template <class F>
double median_seconds(F enqueue) {
  cudaEvent_t start, stop;
  CUDA(cudaEventCreate(&start));
  CUDA(cudaEventCreate(&stop));
  return median([&] {
    float milliseconds = 0;
    CUDA(cudaEventRecord(start));
    enqueue();
    CUDA(cudaEventRecord(stop));
    CUDA(cudaEventSynchronize(stop));
    CUDA(cudaGetLastError());
    CUDA(cudaEventElapsedTime(&milliseconds, start, stop));
    return milliseconds / 1e3;
  });
}

// SM cycles for each call of step(), from when the whole block starts to when all of it is done.
// The loop's own cost is shared among `unrolled` calls.
template <int unrolled, class F>
__device__ void time_steps(int steps, double* cycles, F step) {
  __syncthreads();
  long long start = clock64();
#pragma unroll 1
  for (int done = 0; done < steps; done += unrolled) {
#pragma unroll
    for (int k = 0; k < unrolled; ++k) step();
  }
  __syncthreads();
  if (threadIdx.x == 0) *cycles = static_cast<double>(clock64() - start) / steps;
}
