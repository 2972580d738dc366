// Each argument names a scene. Tests find lines by the words in their comments.
#include <signal.h>

#include <cstdio>
#include <cstdlib>
#include <string>

template <typename T>
__global__ void reverse(T* out) {
  __shared__ T tile[64];
  tile[threadIdx.x] = threadIdx.x;            // racing write
  out[threadIdx.x] = tile[63 - threadIdx.x];  // racing read
}

__global__ void mended(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void flag(int* out) {
  *out = 1;  // same value
}

__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // unwritten read
}

__global__ void crash(int* out, int far) {
  out[0] = threadIdx.x;  // before the fault
  __syncthreads();
  out[far] = 0;  // the fault
}

__global__ void tickets(int* next, int* order) {
  if (threadIdx.x % 32 == 0) order[atomicAdd(next, 1)] = blockIdx.x * 2 + threadIdx.x / 32;
}

__global__ void hoard(void** out) {
  out[threadIdx.x] = malloc(24);  // heap leak
}

struct Keeper {
  void* memory = nullptr;
  ~Keeper() { cudaFree(memory); }
} keeper;

void leak(int* out) {
  float* floats;
  void* other;
  for (int i = 0; i < 3; ++i) cudaMalloc(&floats, 1000);  // device leak
  cudaMallocManaged(&floats, 500);                        // managed leak
  cudaMallocHost(&other, 400);                            // pinned leak
  cudaArray_t array;
  auto format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, 32, 16);  // array leak
  hoard<<<1, 4>>>(reinterpret_cast<void**>(out));
}

void leak_from_graph() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  void *freed, *kept;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&freed, 100, stream);
  cudaMallocAsync(&kept, 200, stream);  // graph leak
  cudaFreeAsync(freed, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiateWithFlags(&ready, graph, 0);
  cudaGraphLaunch(ready, stream);
}

int main(int count, char** words) {
  int *out, *in;
  cudaMalloc(&out, 256);
  cudaMalloc(&in, 256);  // origin
  for (int i = 1; i < count; ++i) {
    std::string scene = words[i];
    void* other;
    if (scene == "race") reverse<<<1, 64>>>(out);
    if (scene == "floats") reverse<<<1, 64>>>(reinterpret_cast<float*>(out));
    if (scene == "often")
      for (int n = atoi(words[++i]); n--;) reverse<<<1, 64>>>(out);
    if (scene == "mended") mended<<<1, 64>>>(out);
    if (scene == "same") flag<<<2, 1>>>(out);
    if (scene == "unwritten") twice<<<1, 64>>>(in, out);
    if (scene == "fault") crash<<<1, 64>>>(out, 64);
    if (scene == "leak") leak(out);
    if (scene == "async") cudaMallocAsync(&other, 300, 0);  // async leak
    if (scene == "graph") leak_from_graph();
    if (scene == "static") cudaMalloc(&keeper.memory, 64);
    if (scene == "reset") return cudaDeviceReset();
    if (scene == "killed") raise(SIGKILL);
    if (scene == "tickets") {
      int order[16];
      cudaMemset(in, 0, 4);
      tickets<<<8, 64>>>(in, out);
      cudaMemcpy(order, out, sizeof order, cudaMemcpyDeviceToHost);
      for (int warp : order) printf("%d ", warp);
    }
  }
  cudaDeviceSynchronize();
  cudaFree(in);
  cudaFree(out);
}
