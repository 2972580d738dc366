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
