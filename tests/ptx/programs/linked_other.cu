struct Node {
    Node *next;
    int value;
};
extern __device__ Node first;
__device__ Node second = {&first, 2};

static __device__ int hidden = 20;
static __device__ __noinline__ int step(int x) { return x - hidden++; }
template <class T> __device__ __noinline__ T cube(T x) { return x * x * x; }

__device__ int other(int x) { return step(cube(x)) + "xyz"[x]; }
