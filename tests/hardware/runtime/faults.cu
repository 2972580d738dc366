// What calls return after the kernel fault that the argument names, or in a forked child.
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <string>

#include "show.h"

__global__ void empty() {}
__global__ void store(int* out) { printf("before the fault\n"), *out = 1; }
__global__ void check(int value) { assert(value == 1); }
__global__ void trap() { __trap(); }
__global__ void shared(int* out, int index) {
    __shared__ int tile[32];
    tile[index] = 1;
    __syncthreads();
    *out = tile[threadIdx.x];
}

int main(int, char** arguments) {
    std::string fault = arguments[1];
    int *device, *more, value;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaMalloc(&device, 256), cudaStreamCreate(&stream), cudaEventCreate(&event);
    if (fault == "fork") {
        if (fork() == 0) {
            CALL(cudaMalloc(&more, 4));
            CALL(cudaGetDeviceCount(&value));
            LAUNCH(empty<<<1, 1>>>());
            _exit(0);
        }
        wait(nullptr);
    }
    if (fault == "address") store<<<1, 1>>>(nullptr);
    if (fault == "misaligned") store<<<1, 1>>>((int*)((char*)device + 1));
    if (fault == "assert") check<<<1, 1>>>(0);
    if (fault == "trap") trap<<<1, 1>>>();
    if (fault == "shared") shared<<<1, 1>>>(device, 1 << 20);
    CALL(cudaDeviceSynchronize());
    VALUE(cudaGetLastError());
    if (fault != "address") return 0;
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    CALL(cudaDeviceSynchronize());
    CALL(cudaMalloc(&more, 4));
    CALL(cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost));
    LAUNCH(empty<<<1, 1>>>());
    CALL(cudaStreamQuery(stream));
    CALL(cudaEventRecord(event));
    CALL(cudaFuncGetAttributes(&attributes, empty));
    CALL(cudaGetDevice(&value));
    CALL(cudaSetDevice(0));
    CALL(cudaGetDeviceCount(&value));
    CALL(cudaGetDeviceProperties(&properties, 0));
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    CALL(cudaStreamDestroy(stream));
    CALL(cudaFree(device));
    CALL(cudaDeviceReset());
    CALL(cudaMalloc(&more, 4));
    LAUNCH(empty<<<1, 1>>>());
    CALL(cudaDeviceSynchronize());
}
