// printf with every conversion. printf.txt is what this prints on an H200 (CUDA 13.0).
#include <cmath>

#include "check.cuh"

__device__ const char* planets[] = {"Mercury", "Venus"};

__global__ void integers(int n, long long wide) {
  printf("%d %i %u %o %x %X %c %%\n", -n, n, -n, n, -n, 0xabc + n, 'A' + n % 26);
  printf("[%6d] [%-6d] [%06d] [%+d] [% d] [%.4d] [%8.4d]\n", n, n, -n, n, n, n, -n);
  printf("[%#x] [%#X] [%#o] [%#010x] [%#x] [%.0d] [%3c] [%-3c]\n", n, n, n, n, 0, 0, 'x', 'y');
  printf("%hd %hu %hx\n", short(-n), static_cast<unsigned short>(-n), short(-n));
  printf("%ld %lu %lld %llu %llx %lli\n", long(-wide), long(wide), -wide, -wide, wide, wide);
  printf("%d %lld %c %f %d %s\n", 1, wide, 'z', 2.5f, 3, "padded between");
}

__global__ void reals(float x, double y) {
  printf("%f %e %E %g %G %lf\n", x, x, y, x, y, y);
  printf("[%10.3f] [%-10.1f] [%+.0f] [%010.2f] [% .2e] [%#.0f] [%#g]\n", x, x, x, -x, y, x, 1.0);
  printf("%g %g %g %g %.17g %.10f\n", 1e5, 1e6, 1e-4, 1e-5, 0.1, 0.1f);
  printf("%a %A %.2a %a\n", 1.0, x, y, 0.0);
  printf("%f %f %e %G %f [%6f] [%06f]\n", INFINITY, -INFINITY, NAN, INFINITY, -0.0, NAN, INFINITY);
}

__global__ void text(const char* from_host) {
  char local[] = "local";
  local[threadIdx.x] = 'L';
  printf("no arguments, 100%%\n");
  printf("[%s] [%10s] [%-10s] [%.3s] [%s]\n", "literal", planets[1], planets[0], "truncated", "");
  printf("%s, %s\n", from_host, local);
  printf("%p %p\n", reinterpret_cast<void*>(0x1234abcd00), static_cast<void*>(nullptr));
  printf("[%*d] [%-*d]\n", 5, 42, 5, 42);
  printf("one line ");
  printf("in two parts,\twith \"escapes\" \\ and UTF-8: \xc2\xb5s\n");
}

// On the device, printf returns the number of its arguments.
__global__ void results() {
  int none = printf("none\n");
  int three = printf("%d %s %f\n", 1, "two", 3.0);
  printf("returned %d and %d\n", none, three);
}

__global__ void lanes() {
  if (threadIdx.x % 8 == 1) printf("lane %2d of %d\n", threadIdx.x, blockDim.x);
}

int main() {
  check::Buffer<char> word(std::vector<char>{'g', 'l', 'o', 'b', 'a', 'l', '\0'});
  std::printf("host, before\n");
  integers<<<1, 1>>>(42, 0x123456789abcdef);
  reals<<<1, 1>>>(3.14159274f, 6.02214076e23);
  text<<<1, 1>>>(word);
  results<<<1, 1>>>();
  lanes<<<1, 32>>>();
  CUDA(cudaDeviceSynchronize());
  std::printf("host, after\n");
  return check::status();
}
