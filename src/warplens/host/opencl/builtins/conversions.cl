// Conversions that round or saturate. Each is one instruction, where libclc works in software.

// A register for a type, as inline assembly names it, and the type of its content.
#define IN_s8 "r"
#define IN_u8 "r"
#define IN_s16 "h"
#define IN_u16 "h"
#define IN_s32 "r"
#define IN_u32 "r"
#define IN_s64 "l"
#define IN_u64 "l"
#define IN_f32 "f"
#define IN_f64 "d"
#define HELD(T) __typeof__(__builtin_choose_expr(sizeof(T) == 1, 0, (T)0))

#define SPLIT_CONVERSION(n, m, p, k, q, To, suffix, From)                                          \
  BUILTIN To##n convert_##To##n##suffix(From##n x) {                                               \
    return (To##n)(convert_##To##m##suffix(x.p), convert_##To##k##suffix(x.q));                    \
  }

#define CONVERSION(To, to, From, from, suffix, mode, gives_zero)                                   \
  EACH_SPLIT(SPLIT_CONVERSION, To, suffix, From)                                                   \
  BUILTIN To convert_##To##suffix(From x) {                                                        \
    HELD(To) result;                                                                               \
    HELD(From) source = x;                                                                         \
    __asm("cvt." #mode "." #to "." #from " %0, %1;" : "=" IN_##to(result) : IN_##from(source));    \
    return gives_zero ? 0 : result;                                                                \
  }

// The instruction always saturates, but makes zero of a NaN only if neither side has 64 bits.
#define ROUNDED(To, to, From, from, suffix, mode)                                                  \
  CONVERSION(To, to, From, from, suffix, mode, false)
#define SATURATED(To, to, From, from, suffix, mode)                                                \
  CONVERSION(To, to, From, from, _sat##suffix, mode, (sizeof(To) | sizeof x) & 8 && isnan(x))

#define TO_INTEGER(...)                                                                            \
  ROUNDED(__VA_ARGS__, _rte, rni) SATURATED(__VA_ARGS__, _rte, rni)                                \
  ROUNDED(__VA_ARGS__, _rtz, rzi) SATURATED(__VA_ARGS__, _rtz, rzi)                                \
  ROUNDED(__VA_ARGS__, _rtp, rpi) SATURATED(__VA_ARGS__, _rtp, rpi)                                \
  ROUNDED(__VA_ARGS__, _rtn, rmi) SATURATED(__VA_ARGS__, _rtn, rmi) SATURATED(__VA_ARGS__, , rzi)
EACH_INTEGER(TO_INTEGER, float, f32)
EACH_INTEGER(TO_INTEGER, double, f64)

#define TO_REAL(From, from, To, to)                                                                \
  ROUNDED(To, to, From, from, _rtz, rz)                                                            \
  ROUNDED(To, to, From, from, _rtp, rp)                                                            \
  ROUNDED(To, to, From, from, _rtn, rm)
EACH_INTEGER(TO_REAL, float, f32)
EACH_INTEGER(TO_REAL, double, f64)
TO_REAL(double, f64, float, f32)
