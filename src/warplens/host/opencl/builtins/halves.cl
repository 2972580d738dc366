// Loads and stores of halves. The aligned ones move whole vectors, as on a GPU.

#define NARROWING(T, from, suffix, mode)                                                           \
  HELPER ushort to_half##suffix(T x) {                                                             \
    ushort result;                                                                                 \
    __asm("cvt." #mode ".f16." #from " %0, %1;" : "=h"(result) : IN_##from(x));                    \
    return result;                                                                                 \
  }                                                                                                \
  EACH_SPLIT(SPLIT_HELPER, ushort, to_half##suffix, T)
#define SPLIT_HELPER(...) static SPLIT_1(__VA_ARGS__)

#define VECTOR_STORES(n, T, suffix, space)                                                         \
  BUILTIN void vstore_half##n##suffix(T##n x, size_t offset, space half *p) {                      \
    vstore##n(to_half##suffix(x), offset, (space ushort *)p);                                      \
  }                                                                                                \
  BUILTIN void vstorea_half##n##suffix(T##n x, size_t offset, space half *p) {                     \
    if (n == 3) /* The fourth element is not this store's. */                                      \
      vstore_half##n##suffix(x, 0, p + 4 * offset);                                                \
    else                                                                                           \
      ((space aliasing_ushort##n *)p)[offset] = to_half##suffix(x);                                \
  }

#define STORES(T, suffix, space)                                                                   \
  BUILTIN void vstore_half##suffix(T x, size_t offset, space half *p) {                            \
    ((space aliasing_ushort *)p)[offset] = to_half##suffix(x);                                     \
  }                                                                                                \
  EACH_VECTOR(VECTOR_STORES, T, suffix, space)

#define ALIASING(n, T) typedef T##n __attribute__((may_alias)) aliasing_##T##n;
EACH_WIDTH(ALIASING, ushort)

#define ROUNDING_STORES(T, from, suffix, mode)                                                     \
  NARROWING(T, from, suffix, mode)                                                                 \
  STORES(T, suffix, global) STORES(T, suffix, local) STORES(T, suffix, private)
EACH_REAL(ROUNDING_STORES, , rn)
EACH_REAL(ROUNDING_STORES, _rte, rn)
EACH_REAL(ROUNDING_STORES, _rtz, rz)
EACH_REAL(ROUNDING_STORES, _rtp, rp)
EACH_REAL(ROUNDING_STORES, _rtn, rm)

#define ALIGNED_LOAD(n, space)                                                                     \
  BUILTIN float##n vloada_half##n(size_t offset, const space half *p) {                            \
    if (n == 3) return vload_half##n(0, p + 4 * offset);                                           \
    aliasing_ushort##n loaded = ((const space aliasing_ushort##n *)p)[offset];                     \
    return vload_half##n(0, (half *)&loaded);                                                      \
  }
EACH_VECTOR(ALIGNED_LOAD, global)
EACH_VECTOR(ALIGNED_LOAD, constant)
EACH_VECTOR(ALIGNED_LOAD, local)
EACH_VECTOR(ALIGNED_LOAD, private)
