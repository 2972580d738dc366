__device__ int offset;
__device__ int shifted(int value) { return value + offset; }

static __device__ int own = 30;
static __global__ void step(int* value) { *value += own++; }

void launch_part(int* value) { step<<<1, 1>>>(value); }
