// What the self-checking programs share. Each check prints "ok NAME" or "FAILED NAME: ...", and
// main() returns check::status().
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CUDA(call) check::succeeded((call), #call, __FILE__, __LINE__)

constexpr unsigned ALL_LANES = 0xffffffff;

// Well-mixed bits, for input that has no pattern and is the same on host and device.
__host__ __device__ inline unsigned scramble(unsigned x) {
  x = (x ^ 0x9e3779b9u ^ (x >> 16)) * 0x45d9f3bu;
  x = (x ^ (x >> 16)) * 0x45d9f3bu;
  return x ^ (x >> 16);
}

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

namespace check {

inline int failures = 0;

inline int status() { return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE; }

inline void succeeded(cudaError_t error, const char* call, const char* file, int line) {
  if (error == cudaSuccess) return;
  std::printf("FAILED %s:%d: %s: %s\n", file, line, call, cudaGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

// {f(0), ..., f(count - 1)}
template <class T, class F>
std::vector<T> tabulate(size_t count, F f) {
  std::vector<T> values;
  for (size_t i = 0; i < count; ++i) values.push_back(static_cast<T>(f(static_cast<int>(i))));
  return values;
}

// An array in device memory, zeroed unless values are given.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : count_(count) {
    CUDA(cudaMalloc(&data_, bytes()));
    CUDA(cudaMemset(data_, 0, bytes()));
  }
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    CUDA(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  operator T*() const { return data_; }
  T* get() const { return data_; }

  std::vector<T> read() const {
    CUDA(cudaGetLastError());
    std::vector<T> values(count_);
    CUDA(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  size_t bytes() const { return count_ * sizeof(T); }

  T* data_ = nullptr;
  size_t count_;
};

inline void that(const char* name, bool holds) {
  std::printf("%s %s\n", holds ? "ok" : "FAILED", name);
  failures += !holds;
}

template <class T>
void equal(const char* name, const std::vector<T>& actual, const std::vector<T>& expected) {
  for (size_t i = 0; i < actual.size() && i < expected.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    std::printf("FAILED %s: element %zu is %.20Lg, not %.20Lg\n", name, i,
                static_cast<long double>(actual[i]), static_cast<long double>(expected[i]));
    ++failures;
    return;
  }
  that(name, actual.size() == expected.size());
}

// Element i of the buffer is expected(i).
template <class T, class F>
void each(const char* name, const Buffer<T>& buffer, F expected) {
  std::vector<T> actual = buffer.read();
  equal(name, actual, tabulate<T>(actual.size(), expected));
}

template <auto function, class T>
__global__ void evaluate(T* out) {
  out[thread_index()] = function(thread_index());
}

// Thread i of two blocks of 96 computes function(i), which is expected(i).
template <auto function, class F>
void on_device(const char* name, F expected) {
  using T = decltype(expected(0));
  Buffer<T> out(192);
  evaluate<function, T><<<2, 96>>>(out);
  each(name, out, expected);
}

// The host's compiler is the reference for a __host__ __device__ function.
template <auto function>
void same_as_host(const char* name) {
  on_device<function>(name, function);
}

}  // namespace check
