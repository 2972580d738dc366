// Ways to launch with NVIDIA's runtime. The argument chooses one. Each of their kernels makes one
// load and one store of consecutive words in each warp, unless it says otherwise.
#include <cooperative_groups.h>

#include <map>
#include <string>

#include "../../programs/device/check.cuh"

namespace cg = cooperative_groups;
using check::Buffer;

constexpr int BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS;

std::vector<int> indices() {
  return check::tabulate<int>(COUNT, [](int i) { return i; });
}

extern "C" __global__ void add(int* values, int amount) { values[thread_index()] += amount; }

void plain() {
  Buffer<int> values(indices());
  add<<<BLOCKS, THREADS>>>(values, 5);
  check::each("plain", values, [](int i) { return i + 5; });
}

void graph() {
  Buffer<int> values(indices());
  cudaStream_t stream;
  cudaGraph_t captured;
  cudaGraphExec_t executable;
  CUDA(cudaStreamCreate(&stream));
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int amount : {1, 10}) add<<<BLOCKS, THREADS, 0, stream>>>(values, amount);
  CUDA(cudaStreamEndCapture(stream, &captured));
  CUDA(cudaGraphInstantiate(&executable, captured, 0));
  for (int turn = 0; turn < 3; ++turn) CUDA(cudaGraphLaunch(executable, stream));
  CUDA(cudaStreamSynchronize(stream));
  check::each("graph", values, [](int i) { return i + 33; });
}

extern "C" __global__ void reverse_grid(int* values) {
  int value = values[COUNT - 1 - thread_index()];  // the load of a cooperative launch
  cg::this_grid().sync();
  values[thread_index()] = value;
}

void cooperative() {
  Buffer<int> values(indices());
  int* pointer = values;
  void* arguments[] = {&pointer};
  CUDA(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(reverse_grid), BLOCKS, THREADS,
                                   arguments));
  check::each("cooperative", values, [](int i) { return COUNT - 1 - i; });
}

extern "C" __global__ void swap_blocks(int* values) {
#if __CUDA_ARCH__ >= 900
  __shared__ int own[THREADS];
  cg::cluster_group pair = cg::this_cluster();
  own[threadIdx.x] = values[thread_index()];
  pair.sync();
  values[thread_index()] = pair.map_shared_rank(own, pair.block_rank() ^ 1)[threadIdx.x];
  pair.sync();
#endif
}

void cluster() {
  Buffer<int> values(indices());
  cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
  pairs.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t configuration{BLOCKS, THREADS, 0, nullptr, &pairs, 1};
  CUDA(cudaLaunchKernelEx(&configuration, swap_blocks, values.get()));
  check::each("cluster", values, [](int i) { return i ^ THREADS; });
}

__constant__ int factors[4] = {1, 1, 1, 1};
__device__ __align__(32) int totals[COUNT];
__managed__ __align__(32) int copies[COUNT];

// It makes a second store.
extern "C" __global__ void accumulate() {
  int i = thread_index();
  copies[i] = totals[i] += factors[i % 4];
}

void variables() {
  const int given[] = {2, 3, 4, 5};
  std::vector<int> values = indices();
  CUDA(cudaMemcpyToSymbol(totals, values.data(), sizeof totals));
  accumulate<<<BLOCKS, THREADS>>>();
  CUDA(cudaMemcpyToSymbol(factors, given, sizeof given));
  accumulate<<<BLOCKS, THREADS>>>();
  CUDA(cudaMemcpyFromSymbol(values.data(), totals, sizeof totals));
  CUDA(cudaDeviceSynchronize());
  const auto expected = check::tabulate<int>(COUNT, [](int i) { return i + 3 + i % 4; });
  check::equal("device and constant", values, expected);
  check::equal("managed", std::vector<int>(copies, copies + COUNT), expected);
}

__device__ long long now_ns() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

extern "C" __global__ void spin(long long ns) {
  for (const long long end = now_ns() + ns; now_ns() < end;) {
  }
}

void timed() {
  Buffer<int> values(indices());
  for (long long ns : {2'000'000, 20'000'000}) spin<<<1, 32>>>(ns);
  check::each("timed", values, [](int i) { return i; });
}

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> ways{
      {"plain", plain},     {"graph", graph},         {"cooperative", cooperative},
      {"cluster", cluster}, {"variables", variables}, {"timed", timed}};
  ways.at(arguments[1])();
  return check::status();
}
