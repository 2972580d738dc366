// The twins of the kernels in kernels.cu. The host defines BLOCK and TILE.

kernel void saxpy(int n, float a, global const float* x, global float* y) {
  int i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}

kernel void matmul(int n, global const float* a, global const float* b, global float* c) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1);
  int column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    a_tile[y][x] = a[row * n + first + x];
    b_tile[y][x] = b[(first + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void reduce(int n, global const float* values, global float* sums) {
  local float partial[BLOCK];
  int t = get_local_id(0), i = get_global_id(0);
  partial[t] = i < n ? values[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
    if (t < distance) partial[t] += partial[t + distance];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}

kernel void collatz(int n, global int* steps) {
  int i = get_global_id(0);
  if (i >= n) return;
  int count = 0;
  for (uint x = i + 1; x != 1; x = x % 2 ? 3 * x + 1 : x / 2) ++count;
  steps[i] = count;
}

kernel void stencil(int n, global const float* in, global float* out) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  int i = y * n + x;
  out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
