// The latency of each level of memory, as the time of one load whose address is the last one's
// result, and the bandwidth of each.
#include "timing.cuh"

using check::Buffer;
using u64 = unsigned long long;

constexpr size_t KB = 1 << 10, MB = 1 << 20;

// Each lane loads its own address, from a word `stride` words after the last lane's.
__global__ void chase_shared(int stride, double* result) {
  __shared__ unsigned words[1024];
  auto at = static_cast<unsigned>(__cvta_generic_to_shared(&words[threadIdx.x * stride]));
  words[threadIdx.x * stride] = at;
  time_steps<32>(4096, result, [&] {
    asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(at));
  });
  result[1] = at;
}

// The same with atomics, on which all lanes collide if `stride` is 0.
__global__ void chase_shared_atomically(int stride, unsigned zero, double* result) {
  __shared__ unsigned words[1024];
  auto at = static_cast<unsigned>(__cvta_generic_to_shared(&words[threadIdx.x * stride]));
  words[threadIdx.x * stride] = at;
  time_steps<32>(4096, result, [&] {
    asm volatile("atom.shared.add.u32 %0, [%0], %1;" : "+r"(at) : "r"(zero));
  });
  result[1] = at;
}

__constant__ unsigned constant_zeros[64];

__global__ void chase_constant(double* result) {
  unsigned at = threadIdx.x;
  time_steps<32>(4096, result, [&] {
    at = *reinterpret_cast<const unsigned*>(reinterpret_cast<const char*>(constant_zeros) + at);
  });
  result[1] = at;
}

// A ring with one link in each 128-byte line.
__global__ void link_ring(u64* ring, size_t lines) {
  size_t line = thread_index();
  if (line < lines) ring[16 * line] = reinterpret_cast<u64>(&ring[16 * ((line + 1) % lines)]);
}

// The laps before the timed one bring the ring into whichever cache can hold it.
__global__ void chase_global(u64 at, int warming_steps, double* result) {
  auto step = [&] { asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(at)); };
  for (int k = 0; k < warming_steps; ++k) step();
  time_steps<32>(8192, result, step);
  result[1] = at;
}

__global__ void chase_global_atomically(u64 at, u64 zero, double* result) {
  time_steps<32>(8192, result, [&] {
    asm volatile("atom.global.add.u64 %0, [%0], %1;" : "+l"(at) : "l"(zero));
  });
  result[1] = at;
}

__global__ void read_past_l1(const uint4* values, size_t count, int laps, double* result) {
  unsigned digest = 0;
  for (int lap = 0; lap < laps; ++lap) {
#pragma unroll 4
    for (size_t i = thread_index(); i < count; i += gridDim.x * blockDim.x) {
      uint4 v;
      asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                   : "l"(values + i)
                   : "memory");
      digest += v.x ^ v.y ^ v.z ^ v.w;
    }
  }
  if (digest == 1) result[1] = digest;
}

__global__ void write(uint4* values) {
  values[thread_index()] = make_uint4(thread_index(), 1, 2, 3);
}

void on_chip_latencies() {
  for (int stride : {1, 2, 4, 32})
    report("latency shared load with " + std::to_string(stride) + " words in a bank",
           median_result([=](double* r) { chase_shared<<<1, 32>>>(stride, r); }), "cycles");
  report("latency shared atomic",
         median_result([](double* r) { chase_shared_atomically<<<1, 32>>>(1, 0, r); }), "cycles");
  report("latency shared atomic with 32 lanes on a word",
         median_result([](double* r) { chase_shared_atomically<<<1, 32>>>(0, 0, r); }), "cycles");
  report("latency constant load", median_result([](double* r) { chase_constant<<<1, 1>>>(r); }),
         "cycles");
}

void global_latencies(uint4* large, size_t large_bytes) {
  Buffer<u64> ring(16 * MB / sizeof(u64));
  auto start = reinterpret_cast<u64>(ring.get());
  for (size_t bytes : {16 * KB, 128 * KB, 192 * KB, 256 * KB, 512 * KB, 4 * MB, 16 * MB}) {
    int lines = bytes / 128;
    link_ring<<<lines / 128, 128>>>(ring, lines);
    report("latency global load in a warm ring of " + std::to_string(bytes / KB) + " KB",
           median_result([=](double* r) { chase_global<<<1, 1>>>(start, lines, r); }), "cycles");
  }
  report("latency global atomic in L2",
         median_result([=](double* r) { chase_global_atomically<<<1, 1>>>(start, 0, r); }),
         "cycles");
  report("latency global load from DRAM", median_result([=](double* r) {
           read_past_l1<<<4096, 256>>>(large, large_bytes / sizeof(uint4), 1, r);  // Empties L2.
           chase_global<<<1, 1>>>(start, 0, r);
         }),
         "cycles");
}

template <class F>
void bandwidth(const char* name, size_t bytes, F transfer) {
  report(std::string("bandwidth ") + name, bytes / median_seconds(transfer) / 1e9, "GB/s");
}

void device_bandwidths(uint4* large, size_t bytes) {
  size_t count = bytes / sizeof(uint4);
  Buffer<double> r(2);
  int sms = 0;
  CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  size_t cached = 16 * MB / sizeof(uint4);
  bandwidth("L2 read", 200 * 16 * MB,
            [&] { read_past_l1<<<2 * sms, 1024>>>(large, cached, 200, r); });
  bandwidth("L2 read by one SM", 4 * 16 * MB,
            [&] { read_past_l1<<<1, 1024>>>(large, cached, 4, r); });
  bandwidth("DRAM read", bytes, [&] { read_past_l1<<<2 * sms, 1024>>>(large, count, 1, r); });
  bandwidth("DRAM write", bytes, [&] { write<<<count / 256, 256>>>(large); });
  bandwidth("DRAM copy (read and written)", bytes, [&] {
    CUDA(cudaMemcpyAsync(large, large + count / 2, bytes / 2, cudaMemcpyDeviceToDevice));
  });
}

void host_link_bandwidths(void* device) {
  constexpr size_t bytes = 128 * MB;
  std::vector<char> pageable(bytes, 1);
  void* pinned = nullptr;
  CUDA(cudaMallocHost(&pinned, bytes));
  auto copy = [](const char* name, void* to, const void* from) {
    bandwidth(name, bytes, [=] { CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); });
  };
  copy("pinned host to device", device, pinned);
  copy("device to pinned host", pinned, device);
  copy("pageable host to device", device, pageable.data());
  copy("device to pageable host", pageable.data(), device);
}

int main() {
  constexpr size_t bytes = 2048 * MB;
  Buffer<uint4> large(bytes / sizeof(uint4));
  write<<<bytes / sizeof(uint4) / 256, 256>>>(large);
  on_chip_latencies();
  global_latencies(large, bytes);
  device_bandwidths(large, bytes);
  host_link_bandwidths(large);
}
