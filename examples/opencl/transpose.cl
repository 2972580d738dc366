// A matrix transpose in three steps. Each work-group of TILE x TILE work-items turns one tile.
#define TILE 32

// Neighbouring work-items read along a row, and so write down a column.
kernel void naive(global const float* in, global float* out, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  float value = in[y * n + x];
  out[x * n + y] = value;
}

// The turn is made in local memory, so that they also write along a row.
kernel void tiled(global const float* in, global float* out, int n) {
  local float tile[TILE][TILE];
  int x = get_local_id(0), left = get_group_id(0) * TILE;
  int y = get_local_id(1), top = get_group_id(1) * TILE;
  tile[y][x] = in[(top + y) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  float value = tile[x][y];
  out[(left + y) * n + top + x] = value;
}

// A spare word in each row moves the next row along by one bank.
kernel void padded(global const float* in, global float* out, int n) {
  local float tile[TILE][TILE + 1];
  int x = get_local_id(0), left = get_group_id(0) * TILE;
  int y = get_local_id(1), top = get_group_id(1) * TILE;
  tile[y][x] = in[(top + y) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  float value = tile[x][y];
  out[(left + y) * n + top + x] = value;
}
