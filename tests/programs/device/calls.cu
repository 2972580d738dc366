// Calls and unstructured control flow, with lanes that take different paths.
#include <alloca.h>

#include <new>

#include "check.cuh"

#define CALLED __host__ __device__ __noinline__

using check::Buffer;

struct Mixed {
  signed char tiny;
  double real;
  short small[3];
  long long wide;
  float2 pair;
};

CALLED Mixed advance(Mixed m, int step) {
  m.tiny = static_cast<signed char>(m.tiny - step % 100);
  m.real *= 0.5;
  m.small[step % 3] += 7;
  m.wide *= step;
  m.pair = make_float2(m.pair.y, m.pair.x + 1);
  return m;
}

__host__ __device__ double structs_by_value(int i) {
  Mixed before{-3, 1.0 * i, {-1, -200, 300}, -(1LL << 33), {1.5f, 2.0f * i}};
  Mixed after = advance(advance(before, i), i + 1);
  return before.small[i % 3] + after.tiny + after.real + after.small[0] + 2 * after.small[1] +
         3 * after.small[2] + after.wide + after.pair.x - after.pair.y;
}

CALLED short narrow(signed char a, unsigned char b, short c, bool negate) {
  return static_cast<short>(negate ? -(a * b + c) : a * b + c);
}

__host__ __device__ int narrow_arguments(int i) {
  return narrow(static_cast<signed char>(i * 3), static_cast<unsigned char>(i * 5),
                static_cast<short>(-i * 100), i % 3 == 0);
}

CALLED int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__host__ __device__ int recursion(int i) { return fibonacci(i % 13); }

CALLED unsigned pong(unsigned x, int depth);
CALLED unsigned ping(unsigned x, int depth) { return depth ? 3 * pong(x + 1, depth - 1) ^ x : x; }
CALLED unsigned pong(unsigned x, int depth) { return x % 5 ? ping(x * 7, depth) + depth : depth; }

__host__ __device__ unsigned mutual_recursion(int i) { return ping(i, i % 9); }

// Every frame has its own array, and writes to its caller's.
CALLED void merge_sort(unsigned* values, int count) {
  if (count < 2) return;
  unsigned copy[12];
  for (int k = 0; k < count; ++k) copy[k] = values[k];
  int half = count / 2;
  merge_sort(copy, half);
  merge_sort(copy + half, count - half);
  for (int k = 0, left = 0, right = half; k < count; ++k) {
    bool from_left = right == count || (left < half && copy[left] < copy[right]);
    values[k] = copy[from_left ? left++ : right++];
  }
}

__host__ __device__ unsigned recursion_with_frames(int i) {
  unsigned values[12], digest = 0;
  int count = 1 + i % 12;
  for (int k = 0; k < count; ++k) values[k] = scramble(i * 12 + k);
  merge_sort(values, count);
  for (int k = 0; k < count; ++k) digest = digest * 31 + values[k];
  return digest;
}

CALLED int stack_allocation(int i) {
  int count = 1 + i % 17, total = 0;
  int* squares = static_cast<int*>(alloca(count * sizeof(int)));
  for (int k = 0; k < count; ++k) squares[k] = k * k + i;
  total += fibonacci(i % 5);  // The callee's frame must lie clear of the allocation.
  for (int k = 0; k < count; ++k) total += squares[(k * 7 + i) % count];
  return total;
}

using Operation = int (*)(int, int);

__host__ __device__ int add(int a, int b) { return a + b; }
__host__ __device__ int multiply(int a, int b) { return a * b; }
__host__ __device__ int common_divisor(int a, int b) { return b ? common_divisor(b, a % b) : a; }

__device__ Operation global_table[] = {add, multiply, common_divisor};
__constant__ Operation constant_table[] = {add, multiply, common_divisor};
const Operation host_table[] = {add, multiply, common_divisor};

__device__ int through_global_table(int i) { return global_table[i % 3](i, 36); }
__device__ int through_constant_table(int i) { return constant_table[i % 3](i, 36); }

__global__ void choose(Operation* chosen) {
  int i = threadIdx.x;
  chosen[i] = i % 3 == 0 ? add : i % 3 == 1 ? multiply : common_divisor;
}

__global__ void apply_each(const Operation* chosen, int* out) {
  out[threadIdx.x] = chosen[threadIdx.x](threadIdx.x, 36);
}

__global__ void apply(Operation operation, int* out) {
  out[threadIdx.x] = operation(threadIdx.x, 36);
}

void function_pointers() {
  auto expected = [](int i) { return host_table[i % 3](i, 36); };
  check::on_device<through_global_table>("function table in global memory", expected);
  check::on_device<through_constant_table>("function table in constant memory", expected);

  Buffer<Operation> chosen(64);
  Buffer<int> out(64);
  choose<<<1, 64>>>(chosen);
  apply_each<<<1, 64>>>(chosen, out);
  check::each("function pointers passed between kernels", out, expected);

  Operation table[3];
  CUDA(cudaMemcpyFromSymbol(table, global_table, sizeof table));
  apply<<<1, 64>>>(table[2], out);
  check::each("function pointer as a parameter", out, [](int i) { return common_divisor(i, 36); });
}

struct Shape {
  int size;
  __host__ __device__ explicit Shape(int size) : size(size) {}
  __host__ __device__ virtual int area() const = 0;
  __host__ __device__ virtual int corners() const { return 4; }
};

struct Square : Shape {
  using Shape::Shape;
  __host__ __device__ int area() const override { return size * size; }
};

struct Triangle : Shape {
  using Shape::Shape;
  __host__ __device__ int area() const override { return size * size / 2; }
  __host__ __device__ int corners() const override { return 3; }
};

CALLED int describe(const Shape& shape) { return 10 * shape.area() + shape.corners(); }

__host__ __device__ int virtual_functions(int i) {
  Square square(i);
  Triangle triangle(i);
  return describe(i % 3 ? static_cast<Shape&>(square) : triangle);
}

struct alignas(Shape) Slot {
  char bytes[sizeof(Square)];
};

__global__ void construct(Slot* slots) {
  int i = threadIdx.x;
  if (i % 3)
    new (slots + i) Square(i);
  else
    new (slots + i) Triangle(i);
}

__global__ void describe_each(const Slot* slots, int* out) {
  out[threadIdx.x] = describe(*reinterpret_cast<const Shape*>(slots + threadIdx.x));
}

void objects_between_kernels() {
  Buffer<Slot> slots(64);
  Buffer<int> out(64);
  construct<<<1, 64>>>(slots);
  describe_each<<<1, 64>>>(slots, out);
  check::each("virtual functions of objects from another kernel", out, virtual_functions);
}

__host__ __device__ unsigned bytecode(int i) {
  unsigned x = i;
  for (int step = 0; step < 20; ++step) {
    switch (scramble(i * 20 + step) % 14) {
      case 0:
        x += 17;
        break;
      case 1:
        x *= 3;
        [[fallthrough]];
      case 2:
        x ^= x >> 3;
        break;
      case 3:
        x = ~x;
        continue;
      case 4:
        x <<= 1;
        break;
      case 5:
        x /= step + 1;
        break;
      case 6:
        x -= step * step;
        break;
      case 7:
        x = scramble(x);
        break;
      case 8:
        x += fibonacci(step % 4);
        break;
      case 9:
        x %= 1000003;
        break;
      case 10:
        x |= 1u << step;
        break;
      case 11:
        if (step > 10) return x;
        break;
      default:
        ++step;
    }
    ++x;
  }
  return x;
}

// A loop with two entries and two exits.
__host__ __device__ unsigned irreducible_loop(int i) {
  unsigned x = i, turns = 0;
  if (i % 3 == 0) goto second;
first:
  x = scramble(x);
  if (x % 7 == 0) return x + turns;
second:
  x += ++turns;
  if (x % 11 != 0) goto first;
  return turns;
}

__device__ __noinline__ int mirror(int value) {
  __shared__ int values[96];
  values[threadIdx.x] = value;
  __syncthreads();
  int mirrored = values[95 - threadIdx.x];
  __syncthreads();
  return __shfl_xor_sync(ALL_LANES, mirrored, 1);
}

__device__ int barriers_in_callee(int i) { return mirror(i) + 1000 * mirror(2 * i); }

__device__ __noinline__ void exit_if(bool leave) {
  if (leave) asm volatile("exit;");
}

__device__ int exit_in_callee(int i) {
  exit_if(i % 5 == 0);
  return i;
}

int main() {
  CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  check::same_as_host<structs_by_value>("structs by value");
  check::same_as_host<narrow_arguments>("narrow arguments");
  check::same_as_host<recursion>("recursion");
  check::same_as_host<mutual_recursion>("mutual recursion");
  check::same_as_host<recursion_with_frames>("recursion with frames");
  check::same_as_host<stack_allocation>("alloca");
  function_pointers();
  check::same_as_host<virtual_functions>("virtual functions");
  objects_between_kernels();
  check::same_as_host<bytecode>("switch");
  check::same_as_host<irreducible_loop>("irreducible loop");
  check::on_device<barriers_in_callee>(
      "barriers in a callee", [](int i) { return 2001 * (i / 96 * 96 + 95 - (i % 96 ^ 1)); });
  check::on_device<exit_in_callee>("exit in a callee", [](int i) { return i % 5 ? i : 0; });
  return check::status();
}
