struct Node {
    Node *next;
    int value;
};
extern __device__ Node second;
__device__ Node first = {&second, 1};

static __device__ int hidden = 10;
static __device__ __noinline__ int step(int x) { return x + hidden++; }
template <class T> __device__ __noinline__ T cube(T x) { return x * x * x; }
__device__ int other(int x);

extern "C" __global__ void linked(int *out) {
    out[0] = step(other(cube(out[1]))) + first.next->value + "abc"[out[2]];
}
