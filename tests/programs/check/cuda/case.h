// A case is a kernel and its launch. The faulty program and its mended twin are one template, so
// `mended` shows all that they differ in. tests/check/suite.py explains the marks on lines.
#pragma once
#include <cstdio>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

// `in` counts from 1. The others hold zeros.
#define BUFFERS const int *in, int *out, int *flags
constexpr int kWords = 4096, kBytes = kWords * sizeof(int);

// Its launch is the body that follows.
#define HOST(name)                                                               \
  template <bool mended>                                                         \
  void run_##name(BUFFERS);                                                      \
  const bool name##_listed =                                                     \
      (cases.push_back({#name, {run_##name<false>, run_##name<true>}}), true);   \
  template <bool mended>                                                         \
  void run_##name(BUFFERS)

#define TWINS(name, ...)                                          \
  template <bool mended>                                          \
  __global__ void name(BUFFERS);                                  \
  HOST(name) { name<mended><<<__VA_ARGS__>>>(in, out, flags); }   \
  template <bool mended>                                          \
  __global__ void name(BUFFERS)

// A correct kernel that looks as if it might not be.
#define QUIET(name, ...)                                          \
  __global__ void name(BUFFERS);                                  \
  HOST(name) {                                                    \
    if (mended) name<<<__VA_ARGS__>>>(in, out, flags);            \
  }                                                               \
  __global__ void name(BUFFERS)

#define TID int(threadIdx.x)
#define GID int(blockIdx.x * blockDim.x + threadIdx.x)
#define RETURN_BEYOND(limit) \
  if (GID >= (limit)) return

struct Case {
  std::string name;
  void (*run[2])(BUFFERS);
};
inline std::vector<Case> cases;
