// Integer functions.

BINARY(int, mul24, int, a, int, b) { return __nvvm_mul24_i(a, b); }
BINARY(uint, mul24, uint, a, uint, b) { return __nvvm_mul24_ui(a, b); }

#define MAD_HI(n, T) BUILTIN T##n mad_hi(T##n a, T##n b, T##n c) { return mul_hi(a, b) + c; }
#define MAD_HIS(T, ...) EACH_WIDTH(MAD_HI, T)
EACH_INTEGER(MAD_HIS)
