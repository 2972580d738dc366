extern "C" __global__ void add(int* x, int by) {
  __shared__ int tile[32][32];
  tile[threadIdx.x][0] = x[8 * threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[31 - threadIdx.x][0] + by;
}
