kernel void strided(global const int* in, global int* out, int stride) {
  size_t i = get_global_id(0);
  int value = in[i * stride];  // gathers
  out[i] = value;              // stores
}

kernel void turn(global int* data, local int* tile, int pitch) {
  int x = get_local_id(0) % 32, y = get_local_id(0) / 32;
  tile[y * pitch + x] = data[get_local_id(0)];  // by rows
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_local_id(0)] = tile[x * pitch + y];  // by columns
}

kernel void odd_only(global int* data) {
  size_t i = get_global_id(0);
  if (i % 2) atomic_inc(&data[i]);  // parts
}

// ptxas makes one load of these four, which then have no conflict.
kernel void in_fours(global int* data, local int4* vectors) {
  size_t i = get_local_id(0);
  vectors[i] = ((global int4*)data)[i];
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  local int* words = (local int*)&vectors[i ^ 1];
  data[i] = words[0] + words[1] + words[2] + words[3];
}
