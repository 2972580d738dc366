// Built with -rdc=true together with linked_part.cu.
#include <cstdio>

extern __device__ int offset;
__device__ int shifted(int value);
void launch_part(int* value);

static __device__ int own = 1;
static __global__ void step(int* value) { *value = shifted(*value) + own; }

int main() {
    int *value, thousand = 1000, two = 2;
    cudaMallocManaged(&value, 4);
    *value = 0;
    cudaMemcpyToSymbol(offset, &thousand, 4);
    cudaMemcpyToSymbol(own, &two, 4);
    step<<<1, 1>>>(value);
    launch_part(value);
    std::printf("%d ", cudaDeviceSynchronize());
    std::printf("%d\n", *value);
}
