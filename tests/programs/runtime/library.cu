// A plug-in whose answer is FACTOR times its argument.
__device__ int factor = FACTOR;

__global__ void scale(int* value) { *value *= factor; }

extern "C" int answer(int value) {
    int* device;
    cudaMalloc(&device, 4);
    cudaMemcpy(device, &value, 4, cudaMemcpyHostToDevice);
    scale<<<1, 1>>>(device);
    cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost);
    return value;
}
