#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "scenario.h"

__global__ void await(volatile int* flag) { while (!*flag) {} }
__global__ void set(int* place, int value) { *place = value; }
__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }
__global__ void increment(int* counter) { atomicAdd(counter, 1); }
__global__ void say(int number) { printf("kernel %d\n", number); }

int* pinned_int() {
    int* place;
    OK(cudaMallocHost(&place, sizeof *place));
    *place = 0;
    return place;
}

cudaStream_t new_stream(unsigned flags = 0) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

SCENARIO(launch_returns_before_its_kernel_ends) {
    int* flag = pinned_int();
    await<<<1, 1>>>(flag);
    usleep(20000);
    EXPECT(cudaStreamQuery(0) == cudaErrorNotReady);
    *flag = 1;
    OK(cudaDeviceSynchronize());
}

SCENARIO(kernel_starts_without_another_call) {
    volatile int* flag = pinned_int();
    usleep(20000);
    set<<<1, 1>>>((int*)flag, 1);
    while (!*flag) {}
}

SCENARIO(kernel_is_released_by_a_later_kernel) {
    int* flag = pinned_int();
    await<<<1, 1, 0, new_stream()>>>(flag);
    set<<<1, 1, 0, new_stream()>>>(flag, 1);
    OK(cudaDeviceSynchronize());
}

SCENARIO(kernel_is_released_by_a_later_copy) {
    int *flag, one = 1;
    OK(cudaMalloc(&flag, 4));
    OK(cudaMemset(flag, 0, 4));
    cudaStream_t waiting = new_stream();
    await<<<1, 1, 0, waiting>>>(flag);
    OK(cudaMemcpyAsync(flag, &one, 4, cudaMemcpyHostToDevice, new_stream()));
    OK(cudaStreamSynchronize(waiting));
}

SCENARIO(waiting_for_one_stream_does_not_wait_for_another) {
    int *flag = pinned_int(), *result = pinned_int();
    cudaStream_t quick = new_stream();
    await<<<1, 1, 0, new_stream()>>>(flag);
    set<<<1, 1, 0, quick>>>(result, 7);
    OK(cudaStreamSynchronize(quick));
    EXPECT(*result == 7);
    *flag = 1;
    OK(cudaDeviceSynchronize());
}

SCENARIO(default_stream_takes_turns_with_blocking_streams) {
    int *flag = pinned_int(), *order = pinned_int();
    cudaStream_t first = new_stream(), free = new_stream(cudaStreamNonBlocking);
    await<<<1, 1, 0, first>>>(flag);
    append<<<1, 1, 0, first>>>(order, 2);
    append<<<1, 1>>>(order, 3);
    append<<<1, 1, 0, new_stream()>>>(order, 4);
    append<<<1, 1, 0, free>>>(order, 1);
    OK(cudaStreamSynchronize(free));
    *flag = 1;
    OK(cudaDeviceSynchronize());
    EXPECT(*order == 1234);
}

SCENARIO(event_orders_two_streams) {
    int *flag = pinned_int(), *order = pinned_int();
    cudaStream_t first = new_stream(), second = new_stream();
    cudaEvent_t start, done;
    OK(cudaEventCreate(&start)), OK(cudaEventCreate(&done));
    OK(cudaEventRecord(start, first));
    await<<<1, 1, 0, first>>>(flag);
    append<<<1, 1, 0, first>>>(order, 1);
    OK(cudaEventRecord(done, first));
    OK(cudaStreamWaitEvent(second, done));
    append<<<1, 1, 0, second>>>(order, 2);
    OK(cudaStreamDestroy(first));
    usleep(50000);
    EXPECT(cudaEventQuery(done) == cudaErrorNotReady && *order == 0);
    *flag = 1;
    OK(cudaStreamSynchronize(second));
    float milliseconds;
    OK(cudaEventElapsedTime(&milliseconds, start, done));
    EXPECT(*order == 12 && milliseconds >= 50);
}

SCENARIO(callbacks_run_in_stream_order) {
    int* order = pinned_int();
    static cudaStream_t stream = new_stream();
    append<<<1, 1, 0, stream>>>(order, 1);
    OK(cudaLaunchHostFunc(stream, [](void* p) { usleep(30000), *(int*)p = *(int*)p * 10 + 2; }, order));
    append<<<1, 1, 0, stream>>>(order, 3);
    auto last = [](cudaStream_t given, cudaError_t status, void* p) {
        *(int*)p = *(int*)p * 10 + (given == stream && status == cudaSuccess ? 4 : 9);
    };
    OK(cudaStreamAddCallback(stream, last, order, 0));
    OK(cudaStreamSynchronize(stream));
    EXPECT(*order == 1234);
}

// CUDA may run callbacks one at a time, so this one can hang on a GPU.
SCENARIO(blocked_callback_holds_up_only_its_stream) {
    int* flag = pinned_int();
    cudaStream_t other = new_stream();
    OK(cudaLaunchHostFunc(new_stream(), [](void* p) { while (*(volatile int*)p != 2) usleep(100); }, flag));
    set<<<1, 1, 0, other>>>(flag, 1);
    OK(cudaLaunchHostFunc(other, [](void* p) { ++*(int*)p; }, flag));
    OK(cudaDeviceSynchronize());
}

SCENARIO(callback_hears_of_a_fault) {
    static std::atomic<int> heard{-1};
    set<<<1, 1>>>(nullptr, 1);
    if (cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t e, void*) { heard = e; }, nullptr, 0))
        heard = cudaErrorIllegalAddress;
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    while (heard < 0) {}
    EXPECT(heard == cudaErrorIllegalAddress);
}

SCENARIO(each_thread_has_its_own_stream_and_error) {
    int *flag = pinned_int(), *counter = pinned_int();
    await<<<1, 1, 0, cudaStreamPerThread>>>(flag);
    EXPECT(cudaSetDevice(99) == cudaErrorInvalidDevice);
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; ++i)
        threads.emplace_back([=] {
            for (int j = 0; j < 50; ++j) increment<<<2, 4, 0, cudaStreamPerThread>>>(counter);
            OK(cudaStreamSynchronize(cudaStreamPerThread));
            OK(cudaGetLastError());
        });
    for (auto& thread : threads) thread.join();
    EXPECT(*counter == 8 * 50 * 8 && cudaGetLastError() == cudaErrorInvalidDevice);
    *flag = 1;
    OK(cudaDeviceSynchronize());
}

SCENARIO(more_launches_than_a_queue_holds) {
    int* counter = pinned_int();
    for (int i = 0; i < 5000; ++i) increment<<<1, 1>>>(counter);
    OK(cudaDeviceSynchronize());
    EXPECT(*counter == 5000);
}

SCENARIO(another_thread_sees_all_earlier_launches) {
    int* counter = pinned_int();
    for (int i = 0; i < 200; ++i) increment<<<1, 1>>>(counter);
    std::thread([] { OK(cudaDeviceSynchronize()); }).join();
    EXPECT(*counter == 200);
}

SCENARIO(launch_that_worked_can_stop_working) {
    int* counter = pinned_int();
    for (int allowed : {1024, 1024, 1024, 8, 1024}) {
        OK(cudaFuncSetAttribute(increment, cudaFuncAttributeMaxDynamicSharedMemorySize, allowed));
        increment<<<1, 1, 512>>>(counter);
        EXPECT(cudaGetLastError() == (allowed < 512 ? cudaErrorInvalidValue : cudaSuccess));
    }
    OK(cudaDeviceSynchronize());
    EXPECT(*counter == 4);
}

// Only with --default-stream per-thread.
SCENARIO(null_stream_is_the_threads_own) {
    int *flag = pinned_int(), *device, one = 1;
    OK(cudaMalloc(&device, 4));
    await<<<1, 1>>>(flag);
    std::thread([&] {
        OK(cudaMemcpy(device, &one, 4, cudaMemcpyHostToDevice));
        OK(cudaMemcpyAsync(flag, device, 4, cudaMemcpyDeviceToHost));
        OK(cudaStreamSynchronize(0));
    }).join();
    OK(cudaStreamSynchronize(0));
}

SCENARIO(printing) {
    std::puts("before");
    say<<<1, 1>>>(1);
    usleep(50000);
    std::puts("launched");
    OK(cudaDeviceSynchronize());
    std::puts("synchronized");
    say<<<1, 1>>>(2);
    OK(cudaDeviceReset());
}
