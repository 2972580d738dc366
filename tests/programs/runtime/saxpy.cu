// Launches `fill`, `saxpy`, `fill`, `saxpy`, prints a checksum, and exits with its argument.
#include <cstdio>
#include <cstdlib>

__global__ void fill(float* x, float value) { x[blockIdx.x * blockDim.x + threadIdx.x] = value; }

__global__ void saxpy(float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}

int main(int count, char** arguments) {
    float host[256] = {}, *x, *y, sum = 0;
    cudaMalloc(&x, sizeof host), cudaMalloc(&y, sizeof host);
    cudaMemcpy(y, host, sizeof host, cudaMemcpyHostToDevice);
    for (float value : {1, 2}) {
        fill<<<2, 128>>>(x, value);
        saxpy<<<4, 64>>>(3, x, y);
    }
    cudaError_t launched = cudaGetLastError();
    cudaMemcpy(host, y, sizeof host, cudaMemcpyDeviceToHost);
    for (float value : host) sum += value;
    std::printf("%s %g\n", cudaGetErrorName(launched), sum);
    return count > 1 ? std::atoi(arguments[1]) : 0;
}
