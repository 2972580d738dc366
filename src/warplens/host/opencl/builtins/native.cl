// The native_ functions are a GPU's approximate instructions.

UNARY(float, native_sin, float, x) { return __nvvm_sin_approx_f(x); }
UNARY(float, native_cos, float, x) { return __nvvm_cos_approx_f(x); }
UNARY(float, native_exp2, float, x) { return __nvvm_ex2_approx_f(x); }
UNARY(float, native_log2, float, x) { return __nvvm_lg2_approx_f(x); }
UNARY(float, native_sqrt, float, x) { return __nvvm_sqrt_approx_f(x); }
UNARY(float, native_rsqrt, float, x) { return __nvvm_rsqrt_approx_f(x); }
UNARY(float, native_recip, float, x) { return __nvvm_rcp_approx_ftz_f(x); }
BINARY(float, native_divide, float, x, float, y) { return __nvvm_div_approx_f(x, y); }

UNARY(float, native_tan, float, x) { return native_divide(native_sin(x), native_cos(x)); }
UNARY(float, native_exp, float, x) { return native_exp2(x * M_LOG2E_F); }
UNARY(float, native_exp10, float, x) { return native_exp2(x * (float)(M_LN10 / M_LN2)); }
UNARY(float, native_log, float, x) { return native_log2(x) * M_LN2_F; }
UNARY(float, native_log10, float, x) { return native_log2(x) * (float)(M_LN2 / M_LN10); }
BINARY(float, native_powr, float, x, float, y) { return native_exp2(y * native_log2(x)); }

// The other half_ functions stay exact: near their zeros, the instructions miss even 8192 ulp.
#define AS_NATIVE(f)                                                                               \
  UNARY(float, half_##f, float, x) { return native_##f(x); }
AS_NATIVE(exp) AS_NATIVE(exp2) AS_NATIVE(exp10) AS_NATIVE(recip) AS_NATIVE(rsqrt) AS_NATIVE(sqrt)
BINARY(float, half_divide, float, x, float, y) { return native_divide(x, y); }
