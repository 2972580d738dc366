// The shapes of code that a rewriter has to take care over. Nothing launches these kernels.
__device__ int scale;
__device__ int table[8] = {1, 2, 3};
__constant__ int bias[4];

__device__ __noinline__ int scaled(int x) { return x * scale + table[x & 7] + bias[x & 3]; }

// Both sides of the branch use the same uniform registers.
extern "C" __global__ void divided(int* odd, int* even, long step, unsigned lanes) {
  const int i = threadIdx.x;
  if (odd[i] & 1) {
    atomicAdd(odd, 1);
    odd[i * step] = __shfl_xor_sync(lanes, i, 1);
  } else {
    atomicAdd(even, 2);
    even[i * step] = __activemask();
  }
  __syncwarp(lanes);
  odd[i] = scaled(i);
}

// Loads from shared memory end in order, so ptxas gives only the last a scoreboard.
extern "C" __global__ void ordered(float* data, int choice) {
  extern __shared__ float tile[];
  const float* own = tile + threadIdx.x;
  const float a = own[0], b = own[33], c = own[66], d = own[99];
  data[threadIdx.x] = (a * d + b * d) * (c * d + a) * (b * c + a * c);
  switch (choice) {
    case 0:
      data[1] = 3;
      break;
    case 1:
      data[7] = a;
      break;
    case 2:
      data[9] += 1;
      break;
    case 3:
      data[5] = scaled(b);
      break;
  }
}
