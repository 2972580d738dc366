// Math functions of one precision. libclc's floats flush subnormals, which a GPU's do not.

UNARY(float, rsqrt, float, x) { return native_rsqrt(x); }
UNARY(float, exp2, float, x) { return native_exp2(x); }

// 2 to the power of x * factor. The whole part is taken out before the product is rounded.
HELPER float exp2_of_product(float x, float factor, float rest_of_factor) {
  float whole = rint(clamp(x * factor, -126.0f, 127.0f));
  float fraction = fma(x, rest_of_factor, fma(x, factor, -whole));
  return native_exp2(fraction) * as_float((int)whole + 127 << 23);
}
#define IN_TWO_PARTS(constant) (float)(constant), (float)((constant) - (float)(constant))
UNARY(float, exp, float, x) { return exp2_of_product(x, IN_TWO_PARTS(M_LOG2E)); }
UNARY(float, exp10, float, x) { return exp2_of_product(x, IN_TWO_PARTS(M_LN10 / M_LN2)); }

// The polynomials here are least-squares fits at Chebyshev nodes. libclc's logarithm, sine and
// cosine are right, but take two or three times the instructions of a GPU's.
UNARY(float, log, float, x) {
  bool subnormal = x < FLT_MIN;
  int pattern = as_int(subnormal ? x * 0x1p23f : x);
  int exponent = pattern - as_int(M_SQRT1_2_F) >> 23;
  float f = as_float(pattern - (exponent << 23)) - 1, series = -0.07866668f;
  series = fma(series, f, 0.12821749f);
  series = fma(series, f, -0.13101634f);
  series = fma(series, f, 0.14189f);
  series = fma(series, f, -0.166276f);
  series = fma(series, f, 0.20001969f);
  series = fma(series, f, -0.25000772f);
  series = fma(series, f, 0.33333322f);
  series = fma(series, f, -0.49999997f);
  float whole = subnormal ? exponent - 23 : exponent;
  float result = fma(whole, M_LN2_F, fma(series * f, f, f));
  return x > 0 && x < INFINITY ? result : native_log2(x);
}

UNARY_STORING(float, sincos, x, float, cosine) {
  if (!(fabs(x) < 0x1p16f)) return __libclc_sincos(x, cosine);
  float quarters = rint(x * M_2_PI_F);
  float r = fma(quarters, -0x1.921fb6p0f, x);  // pi / 2, in three parts
  r = fma(quarters, 0x1.ee59dap-50f, fma(quarters, 0x1.777a5cp-25f, r));
  float s = r * r;
  float odd = fma(fma(fma(-1.9582585e-4f, s, 8.332724e-3f), s, -0.16666664f) * s, r, r);
  float even = fma(fma(2.4456685e-5f, s, -1.3887534e-3f), s, 0.04166665f);
  even = fma(fma(even, s, -0.5f), s, 1.0f);
  int quadrant = quarters;
  float2 turned = quadrant & 1 ? (float2)(even, -odd) : (float2)(odd, even);
  *cosine = quadrant & 2 ? -turned.y : turned.y;
  return x == 0 ? x : quadrant & 2 ? -turned.x : turned.x;
}
UNARY(float, sin, float, x) {
  float cosine;
  return sincos(x, &cosine);
}
UNARY(float, cos, float, x) {
  float cosine;
  return sincos(x, &cosine), cosine;
}

// Long division of magnitudes, 20 bits at a time. It gives the low bits of the quotient too.
HELPER float left_over(float x, float y, uint *quotient) {
  *quotient = 0;
  if (!isfinite(x) || !(y > 0)) return NAN;
  while (x >= y) {
    int shift = x < y * 0x1p21f ? 0 : ilogb(x) - ilogb(y) - 20;
    float step = shift ? ldexp(y, shift) : y;
    float digit = trunc(x / step);
    x = fma(-digit, step, x);
    if (x < 0) x += step, digit -= 1;
    *quotient += shift < 32 ? (uint)digit << shift : 0;
  }
  return x;
}

BINARY(float, fmod, float, x, float, y) {
  uint quotient;
  return copysign(left_over(fabs(x), fabs(y), &quotient), x);
}

BINARY_STORING(float, remquo, x, y, int, quotient) {
  uint count;
  float left = left_over(fabs(x), fabs(y), &count), lacking = fabs(y) - left;
  if (left > lacking || (left == lacking && count & 1)) left = -lacking, count += 1;
  *quotient = signbit(x) == signbit(y) ? count & 127 : -(count & 127);
  return signbit(x) ? -left : left;
}

BINARY(float, remainder, float, x, float, y) {
  int quotient;
  return remquo(x, y, &quotient);
}

// libclc is too inexact in this tail, and loses the smallest results of first roots.
UNARY(float, erfc, float, x) { return x > 2 ? (float)erfc((double)x) : __libclc_erfc(x); }
BINARY(float, rootn, float, x, int, n) {
  return n == 1 ? x : n == -1 ? 1 / x : __libclc_rootn(x, n);
}

// libclc loses the sign of zero in these, and a NaN in the last.
#define ODD(f)                                                                                     \
  UNARY(double, f, double, x) { return x == 0 ? x : __libclc_##f(x); }
ODD(atan) ODD(atanpi) ODD(erf) ODD(expm1) ODD(sin) ODD(tan)
UNARY_STORING(double, sincos, x, double, cosine) {
  double sine = __libclc_sincos(x, cosine);
  return x == 0 ? x : sine;
}
UNARY(double, acospi, double, x) { return isnan(x) ? x : __libclc_acospi(x); }
