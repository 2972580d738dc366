// The latency and issue interval of PTX instructions, whatever ptxas turns each into.
//
// Latency is the time of one step in one warp's chain of dependent steps. The interval is the time
// between steps on one of an SM's four schedulers, when 32 warps run two chains each.
#include "timing.cuh"

// %0 is the result, %1 the result before it and %2 the one before that, so that ptxas can neither
// fold steps together nor hoist them. %3 is `one`, which it cannot see.
#define INSTRUCTION(Name, T, constraint, label, ptx)                          \
  struct Name {                                                               \
    using Type = T;                                                           \
    static constexpr const char* name = label;                                \
    static __device__ T step(T last, T earlier, T one) {                      \
      T next;                                                                 \
      asm volatile(ptx                                                        \
                   : "=" constraint(next)                                     \
                   : constraint(last), constraint(earlier), constraint(one)); \
      return next;                                                            \
    }                                                                         \
  }

using u64 = unsigned long long;

INSTRUCTION(Add, int, "r", "add.s32", "add.s32 %0, %1, %2;");
INSTRUCTION(Multiply, int, "r", "mul.lo.s32", "mul.lo.s32 %0, %1, %2;");
INSTRUCTION(MultiplyAdd, int, "r", "mad.lo.s32", "mad.lo.s32 %0, %1, %2, %3;");
INSTRUCTION(MultiplyHigh, int, "r", "mul.hi.u32", "mul.hi.u32 %0, %1, %2;");
INSTRUCTION(Divide, int, "r", "div.s32", "div.s32 %0, %2, %1;");
INSTRUCTION(Logic, int, "r", "lop3.b32", "lop3.b32 %0, %1, %2, %3, 0x1e;");
INSTRUCTION(Shift, int, "r", "shf.l.wrap.b32", "shf.l.wrap.b32 %0, %1, %2, %3;");
INSTRUCTION(Population, int, "r", "popc.b32", "popc.b32 %0, %1;");
INSTRUCTION(Add64, u64, "l", "add.s64", "add.s64 %0, %1, %2;");
INSTRUCTION(Multiply64, u64, "l", "mul.lo.s64", "mul.lo.s64 %0, %1, %2;");
INSTRUCTION(FusedHalves, int, "r", "fma.rn.f16x2", "fma.rn.f16x2 %0, %1, %2, %3;");
INSTRUCTION(AddFloat, float, "f", "add.f32", "add.rn.f32 %0, %1, %2;");
INSTRUCTION(MultiplyFloat, float, "f", "mul.f32", "mul.rn.f32 %0, %1, %2;");
INSTRUCTION(FusedFloat, float, "f", "fma.rn.f32", "fma.rn.f32 %0, %1, %2, %3;");
INSTRUCTION(DivideFloat, float, "f", "div.rn.f32", "div.rn.f32 %0, %2, %1;");
INSTRUCTION(RootFloat, float, "f", "sqrt.rn.f32", "sqrt.rn.f32 %0, %1;");
INSTRUCTION(InverseRoot, float, "f", "rsqrt.approx.ftz.f32", "rsqrt.approx.ftz.f32 %0, %1;");
INSTRUCTION(Exponential, float, "f", "ex2.approx.ftz.f32", "ex2.approx.ftz.f32 %0, %1;");
INSTRUCTION(Sine, float, "f", "sin.approx.ftz.f32", "sin.approx.ftz.f32 %0, %1;");
INSTRUCTION(ToInteger, int, "r", "cvt.rzi.s32.f32", "cvt.rzi.s32.f32 %0, %1;");
INSTRUCTION(AddDouble, double, "d", "add.f64", "add.rn.f64 %0, %1, %2;");
INSTRUCTION(MultiplyDouble, double, "d", "mul.f64", "mul.rn.f64 %0, %1, %2;");
INSTRUCTION(FusedDouble, double, "d", "fma.rn.f64", "fma.rn.f64 %0, %1, %2, %3;");
INSTRUCTION(DivideDouble, double, "d", "div.rn.f64", "div.rn.f64 %0, %2, %1;");
INSTRUCTION(RootDouble, double, "d", "sqrt.rn.f64", "sqrt.rn.f64 %0, %1;");
INSTRUCTION(Shuffle, int, "r", "shfl.sync.bfly.b32", "shfl.sync.bfly.b32 %0, %1, %3, 31, -1;");

// Every thread loads its operands, or ptxas would compute once for the warp on the uniform path.
template <class Instruction, int chains, class T>
__global__ void __launch_bounds__(1024) run_chains(const volatile T* ones, double* result) {
  T last[chains], earlier[chains], one = ones[threadIdx.x];
  for (int k = 0; k < chains; ++k) last[k] = ones[threadIdx.x], earlier[k] = ones[threadIdx.x];
  time_steps<128>(16384, result, [&] {
#pragma unroll
    for (int k = 0; k < chains; ++k) {
      T next = Instruction::step(last[k], earlier[k], one);
      earlier[k] = last[k];
      last[k] = next;
    }
  });
  double kept = 0;
  for (int k = 0; k < chains; ++k) kept += last[k];
  result[1] = kept;
}

template <class Instruction>
void measure() {
  using T = typename Instruction::Type;
  check::Buffer<T> ones(std::vector<T>(1024, 1));
  double alone =
      median_result([&](double* r) { run_chains<Instruction, 1, T><<<1, 32>>>(ones, r); });
  double busy =
      median_result([&](double* r) { run_chains<Instruction, 2, T><<<1, 1024>>>(ones, r); });
  report(std::string("latency ") + Instruction::name, alone, "cycles");
  report(std::string("interval ") + Instruction::name, busy / (2 * 32 / 4), "cycles");
}

template <class... Instructions>
void measure_each() {
  (measure<Instructions>(), ...);
}

__global__ void barriers(double* result) {
  time_steps<32>(4096, result, [] { __syncthreads(); });
}

int main() {
  measure_each<Add, Multiply, MultiplyAdd, MultiplyHigh, Divide, Logic, Shift, Population, Add64,
               Multiply64, FusedHalves, AddFloat, MultiplyFloat, FusedFloat, DivideFloat, RootFloat,
               InverseRoot, Exponential, Sine, ToInteger, AddDouble, MultiplyDouble, FusedDouble,
               DivideDouble, RootDouble, Shuffle>();
  for (int threads : {32, 128, 256, 1024})
    report("latency bar.sync of " + std::to_string(threads) + " threads",
           median_result([=](double* r) { barriers<<<1, threads>>>(r); }), "cycles");
}
