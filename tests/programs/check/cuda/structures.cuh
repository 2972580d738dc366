// Vectors and structures that are written in parts.

struct Small {
  char tag;
  int value;
};
struct alignas(16) Aligned {
  float x, y, z;
};
struct Nested {
  char tag;
  double weight;
  Small parts[2];
  short count;
};
struct Large {
  Nested items[12];
  bool is_valid;
};
struct alignas(64) Spacious {
  int value;
};

__device__ void fill(Small& it, int n) { it.tag = n, it.value = n; }
__device__ void fill(Aligned& it, int n) { it.x = n, it.y = n + 1, it.z = n + 2; }
__device__ void fill(Spacious& it, int n) { it.value = n; }
__device__ void fill(Nested& it, int n) {
  it.tag = n, it.weight = n, it.count = n;
  for (Small& part : it.parts) fill(part, n);
}
__device__ void fill(Large& it, int n) {
  for (Nested& item : it.items) fill(item, n);
  it.is_valid = true;
}

template <class T>
__device__ __noinline__ T by_value(T it) {
  return it;
}

template <class T>
__global__ void copy_padding(const int* in, T* first, T* second) {
  __shared__ T s[8];
  fill(first[TID], in[TID]), fill(s[TID], in[TID]);
  __syncthreads();
  second[TID] = first[7 - TID];
  second[8 + TID] = s[7 - TID];
  second[16 + TID] = by_value(first[TID ^ 1]);
  memcpy(&second[24 + TID], &first[TID ^ 2], sizeof(T));
  __syncthreads();
  s[TID] = first[TID ^ 3];
  __syncthreads();
  second[32 + TID] = s[TID ^ 4];
}
template <class T>
void copy_padding_of(const int* in) {
  T* items;
  cudaMalloc(&items, 48 * sizeof(T));
  copy_padding<<<1, 8>>>(in, items, items + 8);
  cudaFree(items);
}
HOST(copy_padding) {
  if (!mended) return;
  copy_padding_of<Small>(in), copy_padding_of<Aligned>(in), copy_padding_of<Nested>(in);
  copy_padding_of<Large>(in), copy_padding_of<Spacious>(in);
}

QUIET(swap_padded_structures, 1, 32) {
  __shared__ Aligned s[64];
  fill(s[TID], in[TID]), fill(s[TID + 32], -in[TID]);
  __syncthreads();
  const Aligned low = s[TID ^ 1], high = s[TID + 32];
  if (low.x > high.x) s[TID ^ 1] = high, s[TID + 32] = low;
  __syncthreads();
  out[TID] = s[TID].z;
}

QUIET(choose_among_padded_structures, 1, 32) {
  __shared__ Small s[32];
  fill(s[TID], in[TID] * 7 % 11);
  for (int d = 16; d > 0; d /= 2) {
    __syncthreads();
    if (TID < d) s[TID] = s[TID].value > s[TID + d].value ? s[TID] : s[TID + d];
  }
  if (TID == 0) *reinterpret_cast<Small*>(out) = s[0];
}

QUIET(vector_filled_by_one_thread, 1, 64) {
  __shared__ float4 s[64];
  s[TID].x = in[TID], s[TID].y = 1;
  if (in[TID] > 0) s[TID].z = 2;
  s[TID].w = s[TID].x + s[TID].z;
  __syncthreads();
  reinterpret_cast<float4*>(out)[TID] = s[63 - TID];
}

QUIET(vector_filled_by_four_threads, 1, 128) {
  __shared__ int4 s[32];
  int4& mine = s[TID % 32];
  if (TID / 32 == 0) mine.x = in[TID];
  if (TID / 32 == 1) mine.y = in[TID];
  if (TID / 32 == 2) mine.z = in[TID];
  if (TID / 32 == 3) mine.w = in[TID];
  __syncthreads();
  out[TID] = mine.x + mine.y + mine.z + mine.w;
}

QUIET(vector_with_an_unused_element, 1, 64) {
  __shared__ float4 s[64];
  s[TID].x = in[TID], s[TID].y = 1, s[TID].z = 2;
  __syncthreads();
  const float4 other = s[63 - TID];
  out[TID] = other.x * other.y + other.z;
}

QUIET(bytes_with_an_unused_element, 1, 64) {
  __shared__ uchar4 s[64];
  s[TID].x = in[TID], s[TID].y = 1, s[TID].z = 2;
  __syncthreads();
  const uchar4 other = s[63 - TID];
  out[TID] = other.x * other.y + other.z;
}

QUIET(neighbouring_bytes, 2, 64) {
  reinterpret_cast<char*>(out)[TID * 2 + blockIdx.x] += in[GID];
}

QUIET(bit_fields_filled_in_turn, 1, 64) {
  __shared__ struct {
    unsigned kind : 3, size : 13, is_live : 1;
  } s[64];
  s[TID].kind = in[TID], s[TID].size = in[TID + 1], s[TID].is_live = 1;
  __syncthreads();
  out[TID] = s[63 - TID].size;
}
