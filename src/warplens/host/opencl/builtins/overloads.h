// Macros that write a function for every type and vector width.

#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static __attribute__((overloadable, always_inline))

// An LLVM intrinsic that clang has no name for.
#define INTRINSIC(name) __asm("llvm." name) __attribute__((const))

// M(width, its first part's width and selector, its second part's, ...). A scalar's width is empty.
#define EACH_SPLIT(M, ...)                                                                         \
  M(2, , s0, , s1, __VA_ARGS__)                                                                    \
  M(3, 2, s01, , s2, __VA_ARGS__)                                                                  \
  M(4, 2, lo, 2, hi, __VA_ARGS__)                                                                  \
  M(8, 4, lo, 4, hi, __VA_ARGS__)                                                                  \
  M(16, 8, lo, 8, hi, __VA_ARGS__)

#define EACH_VECTOR(M, ...)                                                                        \
  M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define EACH_WIDTH(M, ...) M(, __VA_ARGS__) EACH_VECTOR(M, __VA_ARGS__)

#define EACH_INTEGER(M, ...)                                                                       \
  M(char, __VA_ARGS__) M(uchar, __VA_ARGS__) M(short, __VA_ARGS__) M(ushort, __VA_ARGS__)          \
  M(int, __VA_ARGS__) M(uint, __VA_ARGS__) M(long, __VA_ARGS__) M(ulong, __VA_ARGS__)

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
