// Math functions for `real`, which is float and then double. `bits` is the integer of its size.

#define FRACTION_BITS (REAL(MANT_DIG) - 1)
#define BIAS (REAL(MAX_EXP) - 1)
#define POWER_OF_TWO(n) __builtin_astype((bits)((n) + BIAS) << FRACTION_BITS, real)

#define BOUNDS(n, T)                                                                               \
  BUILTIN T##n min(T##n a, T##n b) { return fmin(a, b); }                                          \
  BUILTIN T##n max(T##n a, T##n b) { return fmax(a, b); }                                          \
  BUILTIN T##n clamp(T##n x, T##n low, T##n high) { return fmin(fmax(x, low), high); }
#define SCALAR_BOUNDS(n, T)                                                                        \
  BUILTIN T##n min(T##n a, T b) { return fmin(a, b); }                                             \
  BUILTIN T##n max(T##n a, T b) { return fmax(a, b); }                                             \
  BUILTIN T##n clamp(T##n x, T low, T high) { return fmin(fmax(x, low), high); }
EACH_WIDTH(BOUNDS, real)
EACH_VECTOR(SCALAR_BOUNDS, real)

UNARY_STORING(real, frexp, x, int, exponent) {
  int boost = fabs(x) < REAL(MIN) ? FRACTION_BITS : 0;
  bits pattern = __builtin_astype(x * POWER_OF_TWO(boost), bits);
  int excess = (int)(pattern >> FRACTION_BITS & 2 * BIAS + 1) - (BIAS - 1);
  bool ordinary = x != 0 && isfinite(x);
  *exponent = ordinary ? excess - boost : 0;
  return ordinary ? __builtin_astype(pattern - excess * ((bits)1 << FRACTION_BITS), real) : x;
}

// The first product is exact, so a subnormal result is rounded once.
BINARY(real, ldexp, real, x, int, n) {
  int exponent;
  real fraction = frexp(x, &exponent);
  exponent = clamp(exponent + clamp(n, -4 * BIAS, 4 * BIAS), 4 - 2 * BIAS, 2 * BIAS);
  return fraction * POWER_OF_TWO(exponent >> 1) * POWER_OF_TWO(exponent - (exponent >> 1));
}
#define LDEXP_BY_SCALAR(n, T)                                                                      \
  BUILTIN T##n ldexp(T##n x, int exponent) { return ldexp(x, (int##n)exponent); }
EACH_VECTOR(LDEXP_BY_SCALAR, real)

UNARY_STORING(real, fract, x, real, whole) {
  *whole = floor(x);
  if (x == 0 || isnan(x)) return x;
  return isinf(x) ? copysign((real)0, x) : fmin(x - *whole, 1 - REAL(EPSILON) / 2);
}

#define SMOOTHSTEP_BETWEEN_SCALARS(n, T)                                                           \
  BUILTIN T##n smoothstep(T low, T high, T##n x) { return smoothstep((T##n)low, (T##n)high, x); }
EACH_VECTOR(SMOOTHSTEP_BETWEEN_SCALARS, real)

// libclc gives these zeros the wrong sign.
UNARY(real, cospi, real, x) { return __libclc_cospi(x) + 0; }
UNARY(real, sinpi, real, x) {
  real result = __libclc_sinpi(x);
  return result != 0 ? result : copysign(result, x);
}
UNARY(real, tanpi, real, x) {
  real result = __libclc_tanpi(x);
  return result != 0 ? result : copysign(result, x / 2 == rint(x / 2) ? x : -x);
}

UNARY(real, lgamma, real, x) {
  if (isinf(x)) return INFINITY;
  return fabs(x) < REAL(EPSILON) ? -log(fabs(x)) : __libclc_lgamma(x);
}
UNARY_STORING(real, lgamma_r, x, int, sign) {
  real below = floor(x);
  *sign = x > 0 ? 1 : x == below ? 0 : below / 2 == floor(below / 2) ? 1 : -1;
  return lgamma(x);
}

#undef real
#undef REAL
#undef bits
