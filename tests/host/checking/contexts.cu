#include <cuda.h>

int main() {
  CUcontext destroyed, kept;
  CUdeviceptr memory;
  cuInit(0);
  cuCtxCreate(&destroyed, nullptr, 0, 0);
  cuMemAlloc(&memory, 10);
  cuCtxDestroy(destroyed);
  cuCtxCreate(&kept, nullptr, 0, 0);
  return cuMemAlloc(&memory, 20);  // leak
}
