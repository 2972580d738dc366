// Fences, and the atomics on 64 bits.

// Programs use a global fence to publish to other work-groups, so it spans the device.
BUILTIN void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE)
    __nvvm_membar_gl();
  else if (flags & CLK_LOCAL_MEM_FENCE)
    __nvvm_membar_cta();
}
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

#define ATOM(T, space, op)                                                                         \
  BUILTIN T atom_##op(volatile space T *p, T value) {                                              \
    return __atomic_fetch_##op(p, value, __ATOMIC_RELAXED);                                        \
  }

#define ATOMS(T, space)                                                                            \
  ATOM(T, space, add) ATOM(T, space, sub) ATOM(T, space, min) ATOM(T, space, max)                  \
  ATOM(T, space, and) ATOM(T, space, or) ATOM(T, space, xor)                                       \
  BUILTIN T atom_inc(volatile space T *p) { return atom_add(p, (T)1); }                            \
  BUILTIN T atom_dec(volatile space T *p) { return atom_add(p, (T)-1); }                           \
  BUILTIN T atom_xchg(volatile space T *p, T value) {                                              \
    return __atomic_exchange_n(p, value, __ATOMIC_RELAXED);                                        \
  }                                                                                                \
  BUILTIN T atom_cmpxchg(volatile space T *p, T expected, T value) {                               \
    return __sync_val_compare_and_swap(p, expected, value);                                        \
  }

ATOMS(long, global)
ATOMS(long, local)
ATOMS(ulong, global)
ATOMS(ulong, local)
