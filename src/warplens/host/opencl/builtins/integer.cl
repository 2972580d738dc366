// Integer functions that a GPU has instructions for, and those that libclc gets wrong.

BINARY(int, mul_hi, int, a, int, b) { return __nvvm_mulhi_i(a, b); }
BINARY(uint, mul_hi, uint, a, uint, b) { return __nvvm_mulhi_ui(a, b); }
long high_half_signed(long, long) INTRINSIC("nvvm.mulhi.ll");
ulong high_half_unsigned(ulong, ulong) INTRINSIC("nvvm.mulhi.ull");
BINARY(long, mul_hi, long, a, long, b) { return high_half_signed(a, b); }
BINARY(ulong, mul_hi, ulong, a, ulong, b) { return high_half_unsigned(a, b); }

#define MAD_HI(n, T) BUILTIN T##n mad_hi(T##n a, T##n b, T##n c) { return mul_hi(a, b) + c; }
#define MAD_HIS(T, ...) EACH_WIDTH(MAD_HI, T)
EACH_INTEGER(MAD_HIS)

BINARY(int, mul24, int, a, int, b) { return __nvvm_mul24_i(a, b); }
BINARY(uint, mul24, uint, a, uint, b) { return __nvvm_mul24_ui(a, b); }
TERNARY(int, mad24, int, a, int, b, int, c) { return (uint)mul24(a, b) + c; }
TERNARY(uint, mad24, uint, a, uint, b, uint, c) { return mul24(a, b) + c; }

#define ROTATE(T, bits)                                                                            \
  BINARY(T, rotate, T, a, T, by) { return __builtin_rotateleft##bits(a, by); }
ROTATE(char, 8) ROTATE(uchar, 8) ROTATE(short, 16) ROTATE(ushort, 16)
ROTATE(int, 32) ROTATE(uint, 32) ROTATE(long, 64) ROTATE(ulong, 64)

BINARY(long, sub_sat, long, a, long, b) { return __builtin_elementwise_sub_sat(a, b); }

TERNARY(long, mad_sat, long, a, long, b, long, c) {
  ulong product = (ulong)a * b, low = product + c;
  long high = mul_hi(a, b) + (c >> 63) + (low < product);
  return high == (long)low >> 63 ? (long)low : high < 0 ? LONG_MIN : LONG_MAX;
}
