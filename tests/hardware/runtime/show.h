// Each line of output names a call or a value, so that a difference explains itself.
#pragma once
#include <cstdio>

#define CALL(...) show_status(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) __VA_ARGS__, show_status(#__VA_ARGS__, cudaPeekAtLastError())
#define VALUE(...) std::printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

inline void show_status(const char* call, cudaError_t status) {
    cudaError_t last = cudaGetLastError();
    std::printf("%s -> %d, last %d\n", call, status, last);
    std::fflush(stdout);
}
