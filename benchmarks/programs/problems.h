// The inputs and expected outputs of the five kernels, shared by kernels.cu and kernels.cpp.
// Floats hold small integers, so every order of arithmetic gives the same result.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

using Floats = std::vector<float>;

constexpr int ELEMENTS = 1 << 20;  // saxpy and reduce
constexpr int MATRIX_SIDE = 256;
constexpr int COLLATZ_STARTS = 1 << 16;
constexpr int GRID_SIDE = 1024;
constexpr int BLOCK = 256;  // threads in every block
constexpr int TILE = 16;    // the side of a 2-D block
constexpr float SAXPY_FACTOR = 3;

inline Floats small_integers(int count, unsigned seed) {
  Floats values(count);
  for (float& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<float>(seed >> 28);
  }
  return values;
}

inline Floats expected_saxpy(const Floats& x, Floats y, int repeats) {
  for (int i = 0; i < ELEMENTS; ++i) y[i] += repeats * SAXPY_FACTOR * x[i];
  return y;
}

inline Floats expected_matmul(const Floats& a, const Floats& b) {
  constexpr int n = MATRIX_SIDE;
  Floats c(n * n);
  for (int row = 0; row < n; ++row)
    for (int k = 0; k < n; ++k)
      for (int column = 0; column < n; ++column)
        c[row * n + column] += a[row * n + k] * b[k * n + column];
  return c;
}

inline Floats expected_reduce(const Floats& values) {
  Floats sums(ELEMENTS / BLOCK);
  for (int i = 0; i < ELEMENTS; ++i) sums[i / BLOCK] += values[i];
  return sums;
}

inline std::vector<int> expected_collatz() {
  std::vector<int> steps(COLLATZ_STARTS);
  for (int i = 0; i < COLLATZ_STARTS; ++i)
    for (long long x = i + 1; x != 1; x = x % 2 ? 3 * x + 1 : x / 2) ++steps[i];
  return steps;
}

inline Floats expected_stencil(const Floats& in) {
  constexpr int n = GRID_SIDE;
  Floats out(n * n);
  for (int y = 1; y < n - 1; ++y)
    for (int i = y * n + 1; i < y * n + n - 1; ++i)
      out[i] = in[i] / 2 + (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]) / 8;
  return out;
}

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "FAILED %s\n", what);
  std::exit(EXIT_FAILURE);
}

// How many times to launch each kernel: the program's one optional argument.
inline int parse_repeats(int argc, char** argv) {
  int repeats = argc > 1 ? std::atoi(argv[1]) : 1;
  require(repeats > 0, "the number of repeats must be positive");
  return repeats;
}
