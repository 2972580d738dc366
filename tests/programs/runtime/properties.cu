// The header's layout of cudaDeviceProp must agree with the attributes, field by field.
#include <cstring>

#include "scenario.h"

#define SAME(field, attribute) \
    OK(cudaDeviceGetAttribute(&value, cudaDevAttr##attribute, 0)), EXPECT(p.field == value && value)

SCENARIO(properties) {
    struct : cudaDeviceProp { char after[64]; } p;
    int value;
    std::memset(&p, 0x55, sizeof p);
    OK(cudaGetDeviceProperties(&p, 0));
    EXPECT(p.after[0] == 0x55 && ((char*)p.after)[-1] == 0);
    SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock), SAME(regsPerBlock, MaxRegistersPerBlock);
    SAME(warpSize, WarpSize), SAME(memPitch, MaxPitch), SAME(maxThreadsPerBlock, MaxThreadsPerBlock);
    SAME(maxThreadsDim[2], MaxBlockDimZ), SAME(maxGridSize[0], MaxGridDimX);
    SAME(totalConstMem, TotalConstantMemory), SAME(major, ComputeCapabilityMajor);
    SAME(minor, ComputeCapabilityMinor), SAME(texturePitchAlignment, TexturePitchAlignment);
    SAME(multiProcessorCount, MultiProcessorCount), SAME(canMapHostMemory, CanMapHostMemory);
    SAME(surfaceAlignment, SurfaceAlignment), SAME(asyncEngineCount, AsyncEngineCount);
    SAME(memoryBusWidth, GlobalMemoryBusWidth), SAME(l2CacheSize, L2CacheSize);
    SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor), SAME(managedMemory, ManagedMemory);
    SAME(concurrentManagedAccess, ConcurrentManagedAccess), SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    SAME(hostRegisterSupported, HostRegisterSupported), SAME(memoryPoolsSupported, MemoryPoolsSupported);
    std::printf("%s %d.%d %d %zu\n", p.name, p.major, p.minor, p.maxThreadsPerMultiProcessor,
                p.sharedMemPerBlockOptin);
}
