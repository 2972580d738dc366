// What valid and invalid launches, streams and events return.
#include "show.h"

__global__ void empty() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void takes(int* out, char, double) { *out = 1; }
__global__ void spin(volatile int* flag) { while (!*flag) {} }
__global__ void tiled(int* out) {
    __shared__ int tile[4096];
    tile[threadIdx.x] = *out;
    __syncthreads();
    *out = tile[*out];
}
__global__ void hungry(float* data, int rounds) {
    float kept[120];
#pragma unroll
    for (int i = 0; i < 120; ++i) kept[i] = data[i];
    for (int round = 0; round < rounds; ++round)
#pragma unroll
        for (int i = 0; i < 120; ++i) kept[i] = kept[i] * kept[(i + 7) % 120] + 1;
#pragma unroll
    for (int i = 0; i < 120; ++i) data[i] = kept[i];
}
void not_a_kernel() {}

int *device, value, least, greatest;
unsigned flags;
size_t size, offset;
float milliseconds;
cudaStream_t stream, second;
cudaEvent_t event, later, untimed;

void describe(const char* name, const void* kernel) {
    cudaFuncAttributes a{};
    int status = cudaFuncGetAttributes(&a, kernel);
    std::printf("%s: %d, shared %zu, local %zu, threads %d, PTX %d, binary %d, dynamic %d, carveout %d\n",
                name, status, a.sharedSizeBytes, a.localSizeBytes, a.maxThreadsPerBlock, a.ptxVersion,
                a.binaryVersion, a.maxDynamicSharedSizeBytes, a.preferredShmemCarveout);
}

void launches() {
    LAUNCH(empty<<<1, 1024>>>());
    LAUNCH(empty<<<0, 1>>>());
    LAUNCH(empty<<<1, 0>>>());
    LAUNCH(empty<<<1, 1025>>>());
    LAUNCH(empty<<<1, dim3(32, 33)>>>());
    LAUNCH(empty<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(empty<<<dim3(1, 65536), 1>>>());
    LAUNCH(empty<<<dim3(1, 1, 65536), 1>>>());
    LAUNCH(empty<<<0x80000000u, 1>>>());
    LAUNCH(empty<<<1, 1, 49152>>>());
    LAUNCH(empty<<<1, 1, 49153>>>());
    LAUNCH(tiled<<<1, 1, 32768>>>(device));
    LAUNCH(tiled<<<1, 1, 32769>>>(device));
    LAUNCH(bounded<<<1, 128>>>());
    LAUNCH(bounded<<<1, dim3(8, 16)>>>());
    LAUNCH(bounded<<<1, 129>>>());
    LAUNCH(hungry<<<1, 256>>>((float*)device, 0));
    LAUNCH(hungry<<<1, 1024>>>((float*)device, 0));
    CALL(cudaLaunchKernel((void*)empty, 1, 1, nullptr, 0, 0));
    CALL(cudaLaunchKernel((void*)empty, 1, 2000, nullptr, 0, 0));
    CALL(cudaLaunchKernel((void*)takes, 1, 1, nullptr, 0, 0));
    CALL(cudaLaunchKernel((void*)nullptr, 1, 1, nullptr, 0, 0));
    CALL(cudaLaunchCooperativeKernel((void*)empty, 264, 1024, nullptr, 0, 0));
    CALL(cudaLaunchCooperativeKernel((void*)empty, 265, 1024, nullptr, 0, 0));
    CALL(cudaLaunchCooperativeKernel((void*)empty, 1, 1025, nullptr, 0, 0));
    cudaLaunchAttribute attribute{cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config{2, 32, 0, 0, &attribute, 1};
    CALL(cudaLaunchKernelEx(&config, takes, device, 'a', 1.0));
    CALL(config.gridDim = 100000, cudaLaunchKernelEx(&config, empty));
    CALL(cudaDeviceSynchronize());
}

void functions() {
    describe("empty", (void*)empty), describe("bounded", (void*)bounded);
    describe("tiled", (void*)tiled), describe("hungry", (void*)hungry);
    constexpr auto dynamic = cudaFuncAttributeMaxDynamicSharedMemorySize;
    constexpr auto carveout = cudaFuncAttributePreferredSharedMemoryCarveout;
    for (auto kernel : {(void*)bounded, (void*)tiled, (void*)hungry})
        for (int threads : {0, 1, 96, 256, 1024, 1025}) {
            std::printf("occupancy of %d threads:", threads);
            for (size_t bytes : {0, 10000, 40000, 100000}) {
                value = -1;
                int status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, kernel, threads, bytes);
                std::printf(" %d (%d)", value, status);
            }
            std::printf("\n");
        }
    cudaGetLastError();
    CALL(cudaOccupancyMaxPotentialBlockSize(&least, &greatest, hungry));
    VALUE(least), VALUE(greatest);
    for (int blocks : {1, 4, 7}) {
        CALL(cudaOccupancyAvailableDynamicSMemPerBlock(&size, tiled, blocks, 128));
        VALUE(size);
    }
    CALL(cudaFuncSetAttribute(tiled, dynamic, 232448 - 16384 + 1));
    CALL(cudaFuncSetAttribute(tiled, dynamic, 232448 - 16384));
    LAUNCH(tiled<<<1, 1, 232448 - 16384>>>(device));
    CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, tiled, 64, 90000));
    VALUE(value);
    CALL(cudaFuncSetAttribute(tiled, dynamic, 100));
    LAUNCH(tiled<<<1, 1, 101>>>(device));
    CALL(cudaFuncSetAttribute(tiled, dynamic, -5));
    CALL(cudaFuncSetAttribute(tiled, carveout, 101));
    CALL(cudaFuncSetAttribute(tiled, carveout, 100));
    CALL(cudaFuncSetAttribute(tiled, (cudaFuncAttribute)99, 0));
    describe("tiled", (void*)tiled);
    CALL(cudaFuncSetCacheConfig(empty, cudaFuncCachePreferL1));
    CALL(cudaFuncSetCacheConfig(empty, (cudaFuncCache)9));
    CALL(cudaFuncGetParamInfo((void*)takes, 2, &offset, &size));
    VALUE(offset), VALUE(size);
    CALL(cudaFuncGetParamInfo((void*)takes, 3, &offset, &size));
    const char* name = "";
    CALL(cudaFuncGetName(&name, (void*)takes));
    std::puts(name);
}

void streams() {
    CALL(cudaStreamCreate(nullptr));
    CALL(cudaStreamCreateWithFlags(&stream, 4));
    CALL(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    VALUE(least), VALUE(greatest);
    CALL(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    CALL(cudaStreamCreateWithPriority(&second, 0, 100));
    for (cudaStream_t each : {stream, second, (cudaStream_t)0, cudaStreamPerThread}) {
        cudaStreamGetPriority(each, &value), cudaStreamGetFlags(each, &flags);
        VALUE(value), VALUE(flags);
    }
    CALL(cudaStreamDestroy(0));
    CALL(cudaStreamDestroy(cudaStreamLegacy));
    CALL(cudaStreamDestroy(cudaStreamPerThread));
    cudaStreamCaptureStatus capturing;
    CALL(cudaStreamIsCapturing(stream, &capturing));
    VALUE(capturing);
    CALL(cudaStreamAddCallback(stream, nullptr, nullptr, 0));
    CALL(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 1));
    CALL(cudaLaunchHostFunc(stream, nullptr, nullptr));
    CALL(cudaLaunchHostFunc(stream, [](void*) { void* p; value = cudaMalloc(&p, 4); }, nullptr));
    CALL(cudaStreamSynchronize(stream));
    VALUE(value);
}

void events() {
    int* flag;
    cudaMallocHost(&flag, 4), *flag = 1;
    spin<<<1, 1>>>(flag), cudaDeviceSynchronize(), *flag = 0;
    CALL(cudaEventCreateWithFlags(&event, 0x40));
    CALL(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
    CALL(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming | cudaEventBlockingSync));
    CALL(cudaEventCreate(&event));
    CALL(cudaEventCreate(&later));
    CALL(cudaEventQuery(event));
    CALL(cudaEventSynchronize(event));
    CALL(cudaStreamWaitEvent(stream, event));
    CALL(cudaStreamWaitEvent(stream, event, 7));
    CALL(cudaEventElapsedTime(&milliseconds, event, later));
    CALL(cudaEventRecord(nullptr));
    CALL(cudaEventQuery(nullptr));
    CALL(cudaEventDestroy(nullptr));
    CALL(cudaStreamWaitEvent(stream, nullptr));
    CALL(cudaEventRecord(event, second));
    CALL(cudaEventRecord(untimed, second));
    LAUNCH(spin<<<1, 1, 0, second>>>(flag));
    CALL(cudaEventRecord(later, second));
    CALL(cudaStreamQuery(second));
    CALL(cudaStreamQuery(stream));
    CALL(cudaStreamQuery(0));
    CALL(cudaEventQuery(later));
    CALL(cudaEventElapsedTime(&milliseconds, event, later));
    *(volatile int*)flag = 1;
    CALL(cudaStreamSynchronize(0));
    CALL(cudaStreamQuery(second));
    CALL(cudaEventElapsedTime(&milliseconds, event, later));
    VALUE(milliseconds > 0);
    CALL(cudaEventElapsedTime(&milliseconds, later, event));
    VALUE(milliseconds < 0);
    CALL(cudaEventElapsedTime(&milliseconds, event, untimed));
    CALL(cudaEventElapsedTime(nullptr, event, later));
    CALL(cudaEventDestroy(event));
    CALL(cudaStreamDestroy(second));
}

int main() {
    cudaMalloc(&device, 4096), cudaMemset(device, 0, 4096);
    launches(), functions(), streams(), events();
    empty<<<0, 1>>>(), empty<<<1, 1>>>();
    VALUE(cudaDeviceSynchronize()), VALUE(cudaPeekAtLastError());
    VALUE(cudaGetLastError()), VALUE(cudaGetLastError());
    describe("not a kernel", (void*)not_a_kernel), cudaGetLastError();
    CALL(cudaLaunchKernel((void*)not_a_kernel, 1, 1, nullptr, 0, 0));
}
