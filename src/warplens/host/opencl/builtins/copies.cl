// Copies of vectors of three, which are those of four.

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
