// The card's dimensions and clocks, and what a launch costs.
#include <chrono>

#include "timing.cuh"

void attribute(const char* name, cudaDeviceAttr which, const char* unit) {
  int value = 0;
  CUDA(cudaDeviceGetAttribute(&value, which, 0));
  std::printf("%s,%d,%s\n", name, value, unit);
}

__global__ void nothing() {}

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Host time for each of 1,000 calls.
template <class F>
double microseconds(F call) {
  return median([&] {
    CUDA(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < 1000; ++k) call();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  });
}

int main() {
  attribute("SMs", cudaDevAttrMultiProcessorCount, "count");
  attribute("threads of an SM", cudaDevAttrMaxThreadsPerMultiProcessor, "count");
  attribute("blocks of an SM", cudaDevAttrMaxBlocksPerMultiprocessor, "count");
  attribute("registers of an SM", cudaDevAttrMaxRegistersPerMultiprocessor, "count");
  attribute("shared memory of an SM", cudaDevAttrMaxSharedMemoryPerMultiprocessor, "bytes");
  attribute("shared memory reserved by a block", cudaDevAttrReservedSharedMemoryPerBlock, "bytes");
  attribute("L2", cudaDevAttrL2CacheSize, "bytes");
  attribute("DRAM bus", cudaDevAttrGlobalMemoryBusWidth, "bits");
  attribute("clock of DRAM", cudaDevAttrMemoryClockRate, "kHz");
  attribute("clock of SMs", cudaDevAttrClockRate, "kHz");
  report("clock of SMs as measured", 1e8 / median_seconds([] { spin<<<1, 1>>>(1e8); }) / 1e3,
         "kHz");

  check::Buffer<int> word(1);
  int host = 0;
  auto launch = [] { nothing<<<1, 1>>>(); };
  report("launch call", microseconds(launch), "us");
  report("launch and synchronise", microseconds([&] {
           launch();
           CUDA(cudaDeviceSynchronize());
         }),
         "us");
  report("copy of 4 bytes to the host",
         microseconds([&] { CUDA(cudaMemcpy(&host, word, sizeof host, cudaMemcpyDefault)); }),
         "us");
  report("empty kernel between events", 1e6 * median_seconds(launch), "us");
  report("empty block in a grid of a million",
         1e3 * median_seconds([] { nothing<<<1000000, 32>>>(); }), "ns");
}
