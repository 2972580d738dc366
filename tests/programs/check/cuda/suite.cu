// Usage: suite faulty|mended [CASE]
#include "case.h"

#include "asynchronous.cuh"
#include "atomics.cuh"
#include "barriers.cuh"
#include "flags.cuh"
#include "groups.cuh"
#include "meetings.cuh"
#include "structures.cuh"
#include "unwritten.cuh"

int main(int count, char** arguments) {
  const bool mended = arguments[1] == std::string("mended");
  std::vector<int> counting(kWords);
  std::iota(counting.begin(), counting.end(), 1);
  int *in, *out, *flags;
  for (int** buffer : {&in, &out, &flags}) cudaMalloc(buffer, kBytes);
  cudaMemcpy(in, counting.data(), kBytes, cudaMemcpyHostToDevice);
  for (const Case& each : cases) {
    if (count > 2 && each.name != arguments[2]) continue;
    for (int* buffer : {out, flags}) cudaMemset(buffer, 0, kBytes);
    each.run[mended](in, out, flags);
    if (cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess) return 2;
    std::puts(each.name.c_str());
  }
  for (int* buffer : {in, out, flags}) cudaFree(buffer);
}
