// The device's attributes, properties and limits.
#include <cuda_runtime.h>

#include "show.h"

__global__ void talk(int** out) { printf("from the kernel\n"), *out = (int*)malloc(4); }

int value;
unsigned flags;
size_t size;

int main() {
    for (int attribute = 0; attribute < 148; ++attribute) {
        value = -7;
        int status = cudaDeviceGetAttribute(&value, (cudaDeviceAttr)attribute, 0);
        std::printf("attribute %d = %d (%d)\n", attribute, value, status);
    }
    cudaGetLastError();
    cudaDeviceProp p;
    CALL(cudaGetDeviceProperties(&p, 0));
    VALUE(p.major), VALUE(p.minor), VALUE(p.multiProcessorCount), VALUE(p.warpSize);
    VALUE(p.sharedMemPerBlock), VALUE(p.maxGridSize[2]), VALUE(p.memPitch), VALUE(p.l2CacheSize);
    VALUE(p.sharedMemPerBlockOptin), VALUE(p.reservedSharedMemPerBlock);
    VALUE(p.maxBlocksPerMultiProcessor), VALUE(p.memoryPoolsSupported);
    CALL(cudaGetDeviceProperties(&p, 1));
    CALL(cudaGetDeviceProperties(nullptr, 0));
    CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 1));
    CALL(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
    CALL(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)999, 0));
    CALL(cudaGetDeviceCount(&value));
    VALUE(value);
    CALL(cudaGetDeviceCount(nullptr));
    CALL(cudaGetDevice(nullptr));
    CALL(cudaSetDevice(1));
    CALL(cudaSetDevice(-1));
    CALL(cudaSetDevice(0));
    CALL(cudaInitDevice(0, 0, 0));
    CALL(cudaChooseDevice(&value, &p));
    CALL(cudaGetDeviceFlags(&flags));
    VALUE(flags);
    CALL(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    CALL(cudaSetDeviceFlags(0x10000));
    CALL(cudaGetDeviceFlags(&flags));
    VALUE(flags);
    CALL(cudaDeviceCanAccessPeer(&value, 0, 0));
    VALUE(value);
    CALL(cudaDeviceCanAccessPeer(&value, 0, 1));
    CALL(cudaDeviceEnablePeerAccess(0, 0));
    CALL(cudaDeviceEnablePeerAccess(1, 0));
    CALL(cudaDeviceDisablePeerAccess(1));
    cudaFuncCache cache;
    CALL(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
    CALL(cudaDeviceSetCacheConfig((cudaFuncCache)9));
    CALL(cudaDeviceGetCacheConfig(&cache));
    VALUE(cache);
    for (int limit : {0, 1, 2, 3, 4, 5, 20}) {
        size = 7;
        CALL(cudaDeviceGetLimit(&size, (cudaLimit)limit));
        VALUE(size);
    }
    CALL(cudaDeviceSetLimit(cudaLimitStackSize, 4001));
    CALL(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    VALUE(size);
    CALL(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 30));
    CALL(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    CALL(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize));
    VALUE(size);
    CALL(cudaDeviceSetLimit((cudaLimit)20, 1));
    int** out;
    cudaMalloc(&out, 8);
    LAUNCH(talk<<<1, 1>>>(out));
    CALL(cudaDeviceSynchronize());
    for (int error : {0, 1, 2, 9, 98, 209, 400, 600, 700, 701, 710, 716, 719, 801, 12345})
        std::printf("%s: %s\n", cudaGetErrorName((cudaError_t)error),
                    cudaGetErrorString((cudaError_t)error));
}
