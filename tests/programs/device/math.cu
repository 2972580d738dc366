// The math library, intrinsics and 16-bit floats, against the host's arithmetic in more precision.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cfenv>
#include <cmath>
#include <limits>

#include "check.cuh"

using check::Buffer;
using check::on_device;
using check::same_as_host;

constexpr int SAMPLES = 128;

template <class Function, class T>
__global__ void apply(T* values) {
  values[threadIdx.x] = Function()(values[threadIdx.x]);
}

// The error is at most `ulps` epsilons of the result, or of `floor` where that is more.
template <class Function, class T, class Reference>
void close(const char* name, Reference reference, T low, T high, double ulps, double floor = 0) {
  auto inputs = check::tabulate<T>(
      SAMPLES, [=](int i) { return low + (high - low) * (scramble(i) / 4294967296.0); });
  Buffer<T> values(inputs);
  apply<Function, T><<<1, SAMPLES>>>(values);
  std::vector<T> actual = values.read();
  bool good = true;
  for (int i = 0; i < SAMPLES; ++i) {
    long double exact = reference(static_cast<long double>(inputs[i]));
    long double unit = std::fmax(std::fabs(exact), floor) * std::numeric_limits<T>::epsilon();
    good &= std::fabs(actual[i] - exact) <= ulps * unit;
  }
  check::that(name, good);
}

// A function of x, checked as float and as double over [low, high].
#define FUNCTIONS(X)                                \
  X(Sqrt, sqrt(x), 0, 1e6, 1)                       \
  X(Cbrt, cbrt(x), -1e6, 1e6, 2)                    \
  X(Quotient, 3 / x, -9, 9, 1)                      \
  X(Exp, exp(x), -80, 80, 2)                        \
  X(Exp2, exp2(x), -120, 120, 2)                    \
  X(Expm1, expm1(x), -1, 1, 2)                      \
  X(Log, log(x), 0, 50, 2)                          \
  X(Log10, log10(x), 0, 1e9, 2)                     \
  X(Log1p, log1p(x), -0.9, 2, 2)                    \
  X(Pow, pow(x, T(2.75)), 0, 100, 4)                \
  X(Sin, sin(x), -10, 10, 2)                        \
  X(CosOfHugeAngles, cos(x), 1e12, 1e15, 2)         \
  X(Tan, tan(x), -10, 10, 4)                        \
  X(Asin, asin(x), -1, 1, 2)                        \
  X(Atan2, atan2(x, T(-0.5)), -4, 4, 3)             \
  X(Sinh, sinh(x), -20, 20, 3)                      \
  X(Tanh, tanh(x), -5, 5, 2)                        \
  X(Erf, erf(x), -3, 3, 2)                          \
  X(Erfc, erfc(x), -2, 8, 5)                        \
  X(Gamma, tgamma(x), 0.1, 25, 10)                  \
  X(Hypot, hypot(x, T(3)), -9, 9, 3)                \
  X(Fmod, fmod(x, T(0.75)), -1e6, 1e6, 0)           \
  X(Remainder, remainder(x, T(1.25)), -1e3, 1e3, 0) \
  X(Ldexp, ldexp(x, 7), -9, 9, 0)                   \
  X(Roundings, floor(x) + 3 * ceil(x) + 5 * trunc(x) + 7 * rint(x) + 11 * round(x), -99, 99, 0)

#define DEFINE(Name, expression, low, high, ulps) \
  struct Name {                                   \
    template <class T>                            \
    __device__ T operator()(T x) const {          \
      return expression;                          \
    }                                             \
    template <class T>                            \
    static T exact(T x) {                         \
      using namespace std;                        \
      return expression;                          \
    }                                             \
  };
FUNCTIONS(DEFINE)

#define CHECK(Name, expression, low, high, ulps)                                    \
  close<Name, float>(#Name " of float", Name::exact<long double>, low, high, ulps); \
  close<Name, double>(#Name " of double", Name::exact<long double>, low, high, ulps);

struct FastSine {
  __device__ float operator()(float x) const { return __sinf(x); }
};

struct FastPower {
  __device__ float operator()(float x) const { return __fdividef(__expf(x), rsqrtf(x)); }
};

struct FastLog {
  __device__ float operator()(float x) const { return __log2f(x); }
};

void approximations() {
  close<FastSine, float>("__sinf", [](auto x) { return std::sin(x); }, -3, 3, 4, 1);
  close<FastLog, float>("__log2f", [](auto x) { return std::log2(x); }, 0.1, 99, 3, 1);
  close<FastPower, float>(
      "__expf, rsqrtf, __fdividef", [](auto x) { return std::exp(x) * std::sqrt(x); }, 0.1, 4, 10);
}

__host__ __device__ float sample(int i) { return static_cast<int>(scramble(i)) / 1048576.0f; }

__device__ float rounded_up(int i) { return __fdiv_ru(__fmul_ru(sample(i), 1.1f), 7.0f); }
__device__ double rounded_down(int i) { return __dsqrt_rd(__dadd_rd(sample(i), 4096.1)); }

float expected_rounded_up(int i) {
  volatile float x = sample(i);
  std::fesetround(FE_UPWARD);
  x = x * 1.1f / 7.0f;
  std::fesetround(FE_TONEAREST);
  return x;
}

double expected_rounded_down(int i) {
  volatile double x = sample(i);
  std::fesetround(FE_DOWNWARD);
  x = std::sqrt(x + 4096.1);
  std::fesetround(FE_TONEAREST);
  return x;
}

__host__ __device__ long long divisions(int i) {
  long long wide = static_cast<int>(scramble(i)) * 1000000007LL;
  int divisor = i % 2 ? i + 1 : -i - 1;
  __int128 huge = static_cast<__int128>(wide) * wide;
  return wide / divisor + wide % divisor + static_cast<int>(scramble(i)) / divisor +
         scramble(i) % (i + 1) + static_cast<long long>(huge / (divisor * 1000003LL) % 1000000007);
}

__device__ unsigned bits(int i) {
  unsigned x = scramble(i) >> i % 32 | 1;
  return __popc(x) + 64 * __clz(x) + 4096 * __ffs(x << i % 7) + __umulhi(x, 0xdeadbeef) +
         __byte_perm(x, 0, 0x0123) + __funnelshift_l(x, x, 5);
}

unsigned expected_bits(int i) {
  unsigned x = scramble(i) >> i % 32 | 1;
  return __builtin_popcount(x) + 64 * __builtin_clz(x) + 4096 * __builtin_ffs(x << i % 7) +
         (x * 0xdeadbeefULL >> 32) + __builtin_bswap32(x) + (x << 5 | x >> 27);
}

// On the host, the toolkit's headers do this arithmetic in software.
template <class T>
__host__ __device__ float short_floats(int i) {
  T a(sample(i) / 64), b(sample(i + 1000) / 512);
  T larger = __hmax(__hadd_rn(a, b), __hmul_rn(a, b));
  return float(__hsub_rn(larger, __habs(b))) + (a < b ? 1024 : 0) + static_cast<int>(a);
}

__host__ __device__ float half_pairs(int i) {
  __half2 a = __floats2half2_rn(sample(i) / 64, sample(i + 1) / 64);
  __half2 sum = __hadd2_rn(__hmul2_rn(a, __lowhigh2highlow(a)), __hneg2(a));
  return __low2float(sum) - 2 * __high2float(sum);
}

// Small integers, so that every step is exact.
__device__ float fused_pairs(int i) {
  __half2 h = __floats2half2_rn(i % 9, -(i % 5));
  __nv_bfloat16 b(static_cast<float>(i % 11));
  h = __hfma2(h, h, h);
  return __low2float(h) + 100 * __high2float(h) + 10000 * float(b * b + b) +
         float(hsqrt(h.x * h.x));
}

int main() {
  FUNCTIONS(CHECK)
  approximations();
  on_device<rounded_up>("rounding up", expected_rounded_up);
  on_device<rounded_down>("rounding down", expected_rounded_down);
  same_as_host<divisions>("integer division");
  on_device<bits>("bit intrinsics", expected_bits);
  same_as_host<short_floats<__half>>("half");
  same_as_host<short_floats<__nv_bfloat16>>("bfloat16");
  same_as_host<half_pairs>("half2");
  on_device<fused_pairs>("fused half2 and bfloat16", [](int i) -> float {
    int low = i % 9, high = -(i % 5), b = i % 11;
    return 2 * (low * low + low) + 100 * (high * high + high) + 10000 * (b * b + b);
  });
  return check::status();
}
