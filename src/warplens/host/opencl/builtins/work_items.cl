// Where a work-item is in its launch. A work-group is a thread block.

// A launch passes the global offset, two words to a dimension, and the number of dimensions.
uint offset_x_low(void) INTRINSIC("nvvm.read.ptx.sreg.envreg3");
uint offset_x_high(void) INTRINSIC("nvvm.read.ptx.sreg.envreg4");
uint offset_y_low(void) INTRINSIC("nvvm.read.ptx.sreg.envreg5");
uint offset_y_high(void) INTRINSIC("nvvm.read.ptx.sreg.envreg6");
uint offset_z_low(void) INTRINSIC("nvvm.read.ptx.sreg.envreg7");
uint offset_z_high(void) INTRINSIC("nvvm.read.ptx.sreg.envreg8");
uint dimensions(void) INTRINSIC("nvvm.read.ptx.sreg.envreg9");

#define BY_DIMENSION(f, x, y, z, beyond)                                                           \
  BUILTIN size_t f(uint d) { return d == 0 ? x : d == 1 ? y : d == 2 ? z : beyond; }
#define SPECIAL(name, axis) (uint) __nvvm_read_ptx_sreg_##name##_##axis()
#define FROM_SPECIAL(f, name, beyond)                                                              \
  BY_DIMENSION(f, SPECIAL(name, x), SPECIAL(name, y), SPECIAL(name, z), beyond)
#define OFFSET(axis) ((ulong)offset_##axis##_high() << 32 | offset_##axis##_low())

FROM_SPECIAL(get_local_id, tid, 0)
FROM_SPECIAL(get_local_size, ntid, 1)
FROM_SPECIAL(get_group_id, ctaid, 0)
FROM_SPECIAL(get_num_groups, nctaid, 1)
BY_DIMENSION(get_global_offset, OFFSET(x), OFFSET(y), OFFSET(z), 0)

BUILTIN uint get_work_dim(void) { return dimensions(); }

BUILTIN size_t get_global_size(uint d) { return get_num_groups(d) * get_local_size(d); }

BUILTIN size_t get_global_id(uint d) {
  return get_group_id(d) * get_local_size(d) + get_local_id(d) + get_global_offset(d);
}
