// Macros that write a function for every type and vector width.

#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static BUILTIN

// An LLVM intrinsic that clang has no name for.
#define INTRINSIC(name) __asm("llvm." name) __attribute__((const))

// M(width, ...), where a scalar's width is empty.
#define EACH_VECTOR(M, ...)                                                                        \
  M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define EACH_WIDTH(M, ...) M(, __VA_ARGS__) EACH_VECTOR(M, __VA_ARGS__)

// M(type, its name in PTX, ...)
#define EACH_INTEGER(M, ...)                                                                       \
  M(char, s8, __VA_ARGS__) M(uchar, u8, __VA_ARGS__)                                               \
  M(short, s16, __VA_ARGS__) M(ushort, u16, __VA_ARGS__)                                           \
  M(int, s32, __VA_ARGS__) M(uint, u32, __VA_ARGS__)                                               \
  M(long, s64, __VA_ARGS__) M(ulong, u64, __VA_ARGS__)
#define EACH_REAL(M, ...) M(float, f32, __VA_ARGS__) M(double, f64, __VA_ARGS__)

// M(width, the width and selector of the vector's first part, those of the rest, ...)
#define EACH_SPLIT(M, ...)                                                                         \
  M(2, , s0, , s1, __VA_ARGS__)                                                                    \
  M(3, 2, s01, , s2, __VA_ARGS__)                                                                  \
  M(4, 2, lo, 2, hi, __VA_ARGS__)                                                                  \
  M(8, 4, lo, 4, hi, __VA_ARGS__)                                                                  \
  M(16, 8, lo, 8, hi, __VA_ARGS__)

#define SPLIT_1(n, m, p, k, q, R, f, A)                                                            \
  BUILTIN R##n f(A##n a) { return (R##n)(f(a.p), f(a.q)); }
#define SPLIT_2(n, m, p, k, q, R, f, A, B)                                                         \
  BUILTIN R##n f(A##n a, B##n b) { return (R##n)(f(a.p, b.p), f(a.q, b.q)); }
#define SPLIT_3(n, m, p, k, q, R, f, A, B, C)                                                      \
  BUILTIN R##n f(A##n a, B##n b, C##n c) { return (R##n)(f(a.p, b.p, c.p), f(a.q, b.q, c.q)); }

// Each heads the body of a scalar function, and applies it to the elements of every vector.
#define UNARY(R, f, A, a) EACH_SPLIT(SPLIT_1, R, f, A) BUILTIN R f(A a)
#define BINARY(R, f, A, a, B, b) EACH_SPLIT(SPLIT_2, R, f, A, B) BUILTIN R f(A a, B b)
#define TERNARY(R, f, A, a, B, b, C, c)                                                            \
  EACH_SPLIT(SPLIT_3, R, f, A, B, C) BUILTIN R f(A a, B b, C c)

// The same for functions that store a second result, which may go to any address space.
#define UNARY_STORING(T, f, a, O, out)                                                             \
  EACH_SPLIT(SPLIT_STORING_1, T, f, O)                                                             \
  EACH_WIDTH(STORING_1, T, f, O, global)                                                           \
  EACH_WIDTH(STORING_1, T, f, O, local) BUILTIN T f(T a, O *out)
#define BINARY_STORING(T, f, a, b, O, out)                                                         \
  EACH_SPLIT(SPLIT_STORING_2, T, f, O)                                                             \
  EACH_WIDTH(STORING_2, T, f, O, global)                                                           \
  EACH_WIDTH(STORING_2, T, f, O, local) BUILTIN T f(T a, T b, O *out)

#define SPLIT_STORING_1(n, m, p, k, q, T, f, O)                                                    \
  BUILTIN T##n f(T##n a, O##n *out) {                                                              \
    O##m first;                                                                                    \
    O##k rest;                                                                                     \
    T##n result = (T##n)(f(a.p, &first), f(a.q, &rest));                                           \
    return *out = (O##n)(first, rest), result;                                                     \
  }
#define SPLIT_STORING_2(n, m, p, k, q, T, f, O)                                                    \
  BUILTIN T##n f(T##n a, T##n b, O##n *out) {                                                      \
    O##m first;                                                                                    \
    O##k rest;                                                                                     \
    T##n result = (T##n)(f(a.p, b.p, &first), f(a.q, b.q, &rest));                                 \
    return *out = (O##n)(first, rest), result;                                                     \
  }
#define STORING_1(n, T, f, O, space)                                                               \
  BUILTIN T##n f(T##n a, space O##n *out) {                                                        \
    O##n second;                                                                                   \
    T##n result = f(a, &second);                                                                   \
    return *out = second, result;                                                                  \
  }
#define STORING_2(n, T, f, O, space)                                                               \
  BUILTIN T##n f(T##n a, T##n b, space O##n *out) {                                                \
    O##n second;                                                                                   \
    T##n result = f(a, b, &second);                                                                \
    return *out = second, result;                                                                  \
  }
