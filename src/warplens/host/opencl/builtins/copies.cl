// Copies and loads of vectors.

// libclc lacks those of three elements, which are those of four.
#define COPY(T, to, from)                                                                          \
  BUILTIN event_t async_work_group_strided_copy(to T##3 *target, const from T##3 *source,          \
                                                size_t count, size_t stride, event_t event) {      \
    return async_work_group_strided_copy((to T##4 *)target, (const from T##4 *)source, count,      \
                                         stride, event);                                           \
  }                                                                                                \
  BUILTIN event_t async_work_group_copy(to T##3 *target, const from T##3 *source, size_t count,    \
                                        event_t event) {                                           \
    return async_work_group_strided_copy(target, source, count, 1, event);                         \
  }

#define COPIES(T, ...)                                                                             \
  COPY(T, local, global)                                                                           \
  COPY(T, global, local)                                                                           \
  BUILTIN void prefetch(const global T##3 *p, size_t count) {                                      \
    prefetch((const global T##4 *)p, count);                                                       \
  }

EACH_INTEGER(COPIES)
EACH_REAL(COPIES)

// The back end takes any load of 16 chars to be aligned to 16, so these are made of two halves.
#define LOAD_16(T, space)                                                                          \
  BUILTIN T##16 vload16(size_t offset, const space T *p) {                                         \
    return (T##16)(vload8(2 * offset, p), vload8(2 * offset + 1, p));                              \
  }
#define LOADS_16(T) LOAD_16(T, global) LOAD_16(T, constant) LOAD_16(T, local) LOAD_16(T, private)
LOADS_16(char)
LOADS_16(uchar)
