kernel void global_overrun(global int* out) {
  out[get_global_id(0)] = 1;  // [global_overrun] [null_buffer]
}

kernel void constant_overrun(global int* out, constant int* table) {
  out[get_global_id(0)] = table[get_global_id(0)];  // [constant_overrun]
}

kernel void local_array_overrun(global int* out) {
  local int tile[64];
  size_t i = get_local_id(0);
  tile[i] = i;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = tile[i + 1];  // [local_array_overrun]
}

kernel void local_argument_overrun(global int* out, local int* small, local int* large) {
  size_t i = get_local_id(0);
  large[i] = i;
  small[i] = i;  // [local_argument_overrun]
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = small[0] + large[0];
}

kernel void private_overrun(global int* data) {
  int counts[16] = {0};
  size_t i = get_global_id(0);
  counts[data[i]] = 1;  // [private_overrun]
  data[i] = counts[i % 16];
}

kernel void misaligned_vector(global int* data) {
  global int4* vectors = (global int4*)(data + 1);
  vectors[get_global_id(0)] = (int4)(data[0]);  // [misaligned_vector]
}

kernel void deadlock(global int* out) {
  volatile local int ready;
  size_t i = get_local_id(0);
  if (i == 0) ready = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (i < 32) {
    barrier(CLK_LOCAL_MEM_FENCE);  // [deadlock]
    ready = 1;
  }
  while (!ready) continue;
  out[i] = 1;
}
