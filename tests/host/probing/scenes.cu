// scenes NAME: small programs for probes to run in.
#include <cstdio>
#include <string>

__global__ void touch(int* x, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < rounds; ++k) ((volatile int*)x)[i] = k;
}

__global__ void crash(int* x, int* nowhere) {
    for (int k = 0; k < 30000; ++k) ((volatile int*)x)[threadIdx.x] = k;
    *nowhere = 1;
}

// Each of two launches needs the other to be running.
__global__ void meet(volatile int* flags, int own, int rounds) {
    for (int k = 0; k < rounds; ++k) flags[own] = 1;
    while (!flags[1 - own]) {}
    flags[2 + own] = 1;
}

int main(int, char** arguments) {
    const std::string scene = arguments[1];
    int* x;
    cudaMalloc(&x, 4096);
    cudaMemset(x, 0, 4096);
    if (scene == "shapes") {
        for (int blocks : {1, 1, 2, 1, 4, 2}) touch<<<blocks, 64>>>(x, 1);
    } else if (scene == "long") {
        touch<<<8, 128>>>(x, 5000);
    } else if (scene == "endless") {
        touch<<<8, 128>>>(x, 2000000000);
        std::puts("launched");
        std::fflush(stdout);
    } else if (scene == "crash") {
        crash<<<4, 64>>>(x, nullptr);
    } else if (scene == "overlap") {
        cudaStream_t streams[2];
        for (auto& stream : streams) cudaStreamCreate(&stream);
        meet<<<1, 1, 0, streams[0]>>>(x, 0, 3);
        meet<<<1, 1, 0, streams[1]>>>(x, 1, 7);
    } else if (scene == "reset") {
        touch<<<1, 64>>>(x, 1);
        cudaDeviceReset();
        cudaMalloc(&x, 4096);
        touch<<<1, 64>>>(x, 2);
        cudaFree((void*)8);
    }
    std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
