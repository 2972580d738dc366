// Reads of memory that nothing wrote.

// Frees its memory at the end of a case.
struct Fresh {
  int* words;
  Fresh() { cudaMalloc(&words, kBytes); }
  ~Fresh() { cudaFree(words); }
  operator int*() const { return words; }
};

__global__ void sum_into_fresh_memory(const int* in, int* sums) {
  sums[GID] += in[GID];  // uninitialized
}
HOST(sum_into_fresh_memory) {
  Fresh sums;
  if (mended) cudaMemset(sums, 0, kBytes);
  sum_into_fresh_memory<<<2, 64>>>(in, sums);
}

__global__ void atomic_on_fresh_memory(int* count) {
  atomicAdd(count, 1);  // uninitialized
}
HOST(atomic_on_fresh_memory) {
  Fresh count;
  if (mended) cudaMemset(count, 0, sizeof(int));
  atomic_on_fresh_memory<<<2, 64>>>(count);
}

__global__ void memcpy_of_elements_for_bytes(const int* data, int* out) {
  out[GID] = data[GID];  // uninitialized
}
HOST(memcpy_of_elements_for_bytes) {
  Fresh data;
  const std::vector<int> host(128, 1);
  cudaMemcpy(data, host.data(), 128 * (mended ? sizeof(int) : 1), cudaMemcpyHostToDevice);
  memcpy_of_elements_for_bytes<<<2, 64>>>(data, out);
}

__global__ void memset_one_short(const int* data, int* out) {
  int sum = 0;
  for (int i = TID; i < 200; i += blockDim.x) sum += data[i];  // uninitialized
  out[TID] = sum;
}
HOST(memset_one_short) {
  Fresh data;
  cudaMemset(data, 0, (199 + mended) * sizeof(int));
  memset_one_short<<<1, 64>>>(data, out);
}

__global__ void memset_of_one_byte(int* count) {
  atomicAdd(count, 1);  // uninitialized
}
HOST(memset_of_one_byte) {
  Fresh count;
  cudaMemset(count, 0, mended ? sizeof(int) : 1);
  memset_of_one_byte<<<1, 32>>>(count);
}

__global__ void pitch_ignored(const int* image, int pitch, int* out) {
  out[GID] = 2 * image[blockIdx.x * pitch + TID];  // uninitialized
}
HOST(pitch_ignored) {
  int* image;
  size_t pitch, row = 20 * sizeof(int);
  const std::vector<int> host(20 * 4, 1);
  cudaMallocPitch(&image, &pitch, row, 4);
  cudaMemcpy2D(image, pitch, host.data(), row, row, 4, cudaMemcpyHostToDevice);
  pitch_ignored<<<4, 20>>>(image, (mended ? pitch : row) / sizeof(int), out);
  cudaFree(image);
}

__global__ void copy_of_fresh_memory(const int* data, int* out) {
  out[TID] = data[TID] + 1;  // uninitialized
}
HOST(copy_of_fresh_memory) {
  Fresh source, data;
  cudaMemset(source, 0, mended ? 256 : 128);
  cudaMemset(data, 0, 256);
  cudaMemcpy(data, source, 256, cudaMemcpyDeviceToDevice);
  copy_of_fresh_memory<<<1, 64>>>(data, out);
}

__global__ void produce(int* data) { data[GID] = GID; }
__global__ void grid_rounded_down(const int* data, int* out) {
  if (GID < 100) out[GID] = data[GID] + 1;  // uninitialized
}
HOST(grid_rounded_down) {
  Fresh data;
  produce<<<(100 + (mended ? 63 : 0)) / 64, 64>>>(data);
  grid_rounded_down<<<2, 64>>>(data, out);
}

__global__ void pooled_memory_again(const int* data, int* out) {
  out[TID] = data[TID] + 1;  // uninitialized
}
HOST(pooled_memory_again) {
  for (int round = 0; round < 2; ++round) {
    int* data;
    cudaMallocAsync(&data, 256, 0);
    if (mended || round == 0) cudaMemsetAsync(data, 0, 256);
    pooled_memory_again<<<1, 64>>>(data, out);
    cudaFreeAsync(data, 0);
  }
}

__global__ void managed_memory(const int* data, int* out) {
  out[TID] = data[TID] + 1;  // uninitialized
}
HOST(managed_memory) {
  int* data;
  cudaMallocManaged(&data, 256);
  if (mended) std::iota(data, data + 64, 0);
  managed_memory<<<1, 64>>>(data, out);
  cudaFree(data);
}

__global__ void graph_without_its_memset(int* sums) {
  sums[TID] += TID;  // uninitialized
}
HOST(graph_without_its_memset) {
  Fresh sums;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  if (mended) cudaMemsetAsync(sums, 0, 256, stream);
  graph_without_its_memset<<<1, 64, 0, stream>>>(sums);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  cudaGraphLaunch(ready, stream);
  cudaStreamSynchronize(stream);
}

TWINS(malloc_in_a_kernel, 2, 8) {
  int* const list = static_cast<int*>(malloc(8 * sizeof(int)));
  for (int i = 0; i < in[6 + mended]; ++i) list[i] = i;
  for (int i = 0; i < in[7]; ++i) out[GID] += list[i];  // uninitialized
  free(list);
}

TWINS(bins_never_cleared, 2, 64) {
  __shared__ int bins[16];
  if (mended && TID < 16) bins[TID] = 0;
  __syncthreads();
  atomicAdd(&bins[in[GID] % 16], 1);  // uninitialized
  __syncthreads();
  if (TID < 16) atomicAdd(&out[TID], bins[TID]);
}

TWINS(tail_of_the_last_tile, 2, 64) {
  __shared__ int s[64];
  if (mended || GID < 100) s[TID] = GID < 100 ? in[GID] : 0;
  __syncthreads();
  for (int d = 32; d > 0; d /= 2) {
    if (TID < d) s[TID] += s[TID + d];  // uninitialized
    __syncthreads();
  }
  if (TID == 0) out[blockIdx.x] = s[0];
}

TWINS(halo_never_loaded, 2, 64, 65 * sizeof(int)) {
  extern __shared__ int row[];
  row[TID] = in[GID];
  if (mended && TID == 0) row[64] = in[GID + 64];
  __syncthreads();
  out[GID] = row[TID + 1];  // uninitialized
}

TWINS(shared_word_of_another_block, 4, 32) {
  __shared__ int scale;
  if ((mended ? TID : GID) == 0) scale = in[1];
  __syncthreads();
  out[GID] = scale * TID;  // uninitialized
}

TWINS(field_never_set, 1, 32) {
  __shared__ float4 s[32];
  s[TID].x = in[TID], s[TID].y = 1, s[TID].z = 2;
  if (mended) s[TID].w = 3;
  __syncthreads();
  const float4 other = s[31 - TID];  // uninitialized
  out[TID] = other.x * other.y + other.z * other.w;
}

TWINS(structure_never_set, 1, 32) {
  __shared__ float3 s[32];
  if (mended || TID < 31) s[TID] = {1, 2, 3};
  __syncthreads();
  reinterpret_cast<float3*>(out)[TID] = s[31 - TID];  // uninitialized
}

__device__ int zero_at_start[64];
QUIET(device_variables_start_as_zero, 1, 64) { out[TID] = zero_at_start[TID]++; }

// The compiler loads the word whether or not it is wanted.
QUIET(optional_shared_word, 1, 64) {
  __shared__ int bias;
  const bool has_bias = in[0] > 1;
  if (has_bias && TID == 0) bias = in[1];
  __syncthreads();
  out[TID] = has_bias ? bias : 0;
}
