#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <vector>

#include "scenario.h"

__constant__ int weights[4];
static __device__ int total = 100;
__managed__ int shared_count = 3;

struct Odd { char letter; double number; short list[5]; };

__global__ void twice(int* data, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) data[i] *= 2;
}
__global__ void weigh() { atomicAdd(&total, weights[threadIdx.x] * shared_count), __syncthreads(), shared_count = 9; }
__global__ void unpack(char a, Odd b, short c, int4 d, double* out) { *out = a + b.letter + b.number + b.list[4] + c + d.w; }

SCENARIO(arguments_keep_their_alignment) {
    double* out;
    OK(cudaMallocManaged(&out, 8));
    unpack<<<1, 1>>>(1, {20, 300.5, {0, 0, 0, 0, 4000}}, -2, make_int4(0, 0, 0, 50000), out);
    OK(cudaDeviceSynchronize());
    EXPECT(*out == 54319.5);
}

SCENARIO(large_copies_go_every_way) {
    std::vector<int> source(3 << 20), back(source.size());
    std::iota(source.begin(), source.end(), 0);
    size_t size = source.size() * 4 - 4;
    int *device, *other, *pinned;
    OK(cudaMalloc(&device, size + 4)), OK(cudaMalloc(&other, size)), OK(cudaMallocHost(&pinned, size));
    OK(cudaMemcpy(device + 1, source.data(), size, cudaMemcpyDefault));
    OK(cudaMemcpy(other, device + 1, size, cudaMemcpyDefault));
    OK(cudaMemcpy(pinned, other, size, cudaMemcpyDefault));
    OK(cudaMemcpy(back.data(), pinned, size, cudaMemcpyDefault));
    back.back() = source.back();
    EXPECT(back == source);
}

SCENARIO(pageable_source_may_change_after_an_async_copy) {
    int host[4] = {1, 2, 3, 4}, *device;
    OK(cudaMalloc(&device, sizeof host));
    OK(cudaLaunchHostFunc(0, [](void*) { usleep(20000); }, nullptr));
    OK(cudaMemcpyAsync(device, host, sizeof host, cudaMemcpyHostToDevice));
    host[3] = 0;
    OK(cudaMemcpyAsync(host, device, sizeof host, cudaMemcpyDeviceToHost));
    EXPECT(host[3] == 4);
}

SCENARIO(boxes_are_copied_and_filled) {
    char host[3][4][5], back[3][4][5] = {};
    std::iota(&host[0][0][0], &host[0][0][0] + sizeof host, 0);
    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, make_cudaExtent(5, 4, 3)));
    OK(cudaMemset3D(box, 99, make_cudaExtent(5, 4, 3)));
    OK(cudaMemset2D(box.ptr, box.pitch, 77, 2, 2));
    cudaMemcpy3DParms copy{};
    copy.srcPtr = make_cudaPitchedPtr(host, 5, 5, 4), copy.srcPos = make_cudaPos(0, 1, 0);
    copy.dstPtr = box, copy.dstPos = make_cudaPos(2, 0, 1);
    copy.extent = make_cudaExtent(3, 2, 2), copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    OK(cudaMemcpy2D(back, 5, box.ptr, box.pitch, 5, 12, cudaMemcpyDeviceToHost));
    for (int z = 0; z < 3; ++z)
        for (int y = 0; y < 4; ++y)
            for (int x = 0; x < 5; ++x) {
                bool copied = z >= 1 && y < 2 && x >= 2, filled = z == 0 && y < 2 && x < 2;
                EXPECT(back[z][y][x] == (copied ? host[z - 1][y + 1][x - 2] : filled ? 77 : 99));
            }
}

SCENARIO(symbols_and_managed_variables) {
    int given[4] = {1, 2, 3, 4}, result;
    OK(cudaMemcpyToSymbol(weights, given, sizeof given));
    EXPECT(shared_count++ == 3);
    weigh<<<1, 4>>>();
    OK(cudaMemcpyFromSymbol(&result, total, 4));
    EXPECT(result == 140 && shared_count == 9);
}

void double_in_place(int* data, int count) {
    std::iota(data, data + count, 0);
    int* mapped;
    OK(cudaHostRegister(data, count * 4, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, data, 0));
    twice<<<1, 64>>>(mapped, count);
    OK(cudaDeviceSynchronize());
}

SCENARIO(registered_memory_is_shared_with_kernels) {
    int stack[10];
    std::vector<int> heap(10000);
    double_in_place(stack, 10), double_in_place(&heap[0], 5000), double_in_place(&heap[5000], 5000);
    OK(cudaHostUnregister(stack)), OK(cudaHostUnregister(&heap[0]));
    twice<<<1, 64>>>(&heap[5000], 5000);
    OK(cudaHostUnregister(&heap[5000]));
    EXPECT(stack[9] == 18 && heap[4999] == 9998 && heap[5001] == 4 && heap[9999] == 19996);
}

SCENARIO(forked_child_has_its_own_copy_of_registered_memory) {
    std::vector<int> heap(5000);
    double_in_place(heap.data(), 5000);
    if (fork() == 0) heap[3000] = -1, _exit(0);
    wait(nullptr);
    EXPECT(heap[3000] == 6000);
}

SCENARIO(registered_shared_mapping_stays_shared) {
    int* page = (int*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int *device, back;
    OK(cudaMalloc(&device, 4)), OK(cudaHostRegister(page, 4096, 0));
    if (fork() == 0) *page = 5, _exit(0);
    wait(nullptr);
    OK(cudaMemcpyAsync(device, page, 4, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(&back, device, 4, cudaMemcpyDeviceToHost));
    EXPECT(back == 5);
}

SCENARIO(async_free_waits_for_earlier_work) {
    int *device, *pinned;
    OK(cudaMallocHost(&pinned, 4)), *pinned = 21;
    OK(cudaMallocAsync(&device, 4, 0));
    OK(cudaLaunchHostFunc(0, [](void*) { usleep(20000); }, nullptr));
    OK(cudaMemcpyAsync(device, pinned, 4, cudaMemcpyDefault));
    twice<<<1, 1>>>(device, 1);
    OK(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDefault));
    OK(cudaFreeAsync(device, 0));
    OK(cudaStreamSynchronize(0));
    EXPECT(*pinned == 42);
}

SCENARIO(free_memory_follows_allocations) {
    size_t before, during, after, all;
    void* block;
    OK(cudaMemGetInfo(&before, &all)), OK(cudaMalloc(&block, 64 << 20));
    OK(cudaMemGetInfo(&during, &all)), OK(cudaFree(block)), OK(cudaMemGetInfo(&after, &all));
    EXPECT(before - during == 64 << 20 && after == before);
    EXPECT(cudaMalloc(&block, all + 1) == cudaErrorMemoryAllocation);
}

SCENARIO(touch_device_memory) {
    int* device;
    OK(cudaMalloc(&device, 4)), OK(cudaMemset(device, 0, 4));
    *(volatile int*)device = 1;
}
