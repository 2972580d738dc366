// Items with padding, and memory that starts unwritten.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#define BOTH __host__ __device__

// One thread, part of a warp, part of a tile, and many tiles with a partial one.
constexpr int COUNTS[] = {1, 37, 1025, 20011};

template <class Key, class Tag>
struct Tagged {
  Key key;
  Tag tag;

  Tagged() = default;
  BOTH Tagged(int number) : key(number), tag(1) {}
  BOTH explicit operator int() const { return key; }
  BOTH bool operator<(const Tagged& other) const { return key < other.key; }
  BOTH bool operator==(const Tagged& other) const { return key == other.key; }
  BOTH bool operator!=(const Tagged& other) const { return key != other.key; }
  BOTH Tagged operator+(Tagged other) const { return other.key += key, other; }
};
using Narrow = Tagged<int, char>;   // 3 bytes of padding
using Wide = Tagged<double, char>;  // 7 bytes

BOTH inline int number(int index) { return index * 2654435761u >> 26; }

template <class T>
__global__ void fill(T* items, int count, int repeats) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) items[i] = T(number(i / repeats));
}

template <class T>
__global__ void convert(const T* items, int* numbers, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) numbers[i] = int(items[i]);
}

template <class T>
struct Array {
  T* begin;
  T* end;

  explicit Array(size_t count) { cudaMalloc(&begin, count * sizeof(T)), end = begin + count; }
  // A kernel fills it, so that no padding is written.
  Array(int count, int repeats) : Array(count) {
    fill<<<count / 128 + 1, 128>>>(begin, count, repeats);
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(begin); }

  // A kernel reads them, so that the checker must know them to be written.
  std::vector<int> numbers(int count) const {
    Array<int> converted(count);
    convert<<<count / 128 + 1, 128>>>(begin, converted.begin, count);
    std::vector<int> host(count);
    cudaMemcpy(host.data(), converted.begin, count * sizeof(int), cudaMemcpyDeviceToHost);
    return host;
  }
  std::vector<int> numbers() const { return numbers(end - begin); }
};

struct IsOdd {
  template <class T>
  BOTH bool operator()(const T& item) const {
    return int(item) % 2;
  }
};

struct Less {
  template <class T>
  BOTH bool operator()(const T& a, const T& b) const {
    return a < b;
  }
};

struct Plus {
  template <class T>
  BOTH T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

#define EXPECT(condition)                                      \
  if (!(condition) || cudaDeviceSynchronize()) {               \
    std::printf("FAILED line %d: %s\n", __LINE__, #condition); \
    std::exit(2);                                              \
  }
