// Lanes, warps and blocks that wait for each other by spinning. Each hangs on a device that does
// not let the awaited thread run. Every grid is small enough to be resident at once on a GPU.
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/semaphore>

#include "check.cuh"

using check::Buffer;

template <class T>
using Ref = cuda::atomic_ref<T, cuda::thread_scope_device>;

// Loses counts unless it runs under a lock.
__device__ void count(volatile int* counter) { *counter = *counter + 1; }

__device__ void lock(int* mutex) {
  while (atomicCAS(mutex, 0, 1) != 0) {
  }
  __threadfence();
}

__device__ void unlock(int* mutex) {
  __threadfence();
  atomicExch(mutex, 0);
}

// Each of these kernels adds one to state[0] for every thread; the rest of `state` starts as zeros.
__global__ void spin_lock(int* state) {
  lock(state + 1);
  count(state);
  unlock(state + 1);
}

__device__ __noinline__ void lock_in_callee(int* mutex) { lock(mutex); }

__global__ void spin_lock_in_callee(int* state) {
  lock_in_callee(state + 1);
  count(state);
  unlock(state + 1);
}

__global__ void try_lock(int* state) {
  for (bool done = false; !done;) {
    if (atomicExch(state + 1, 1) != 0) continue;
    __threadfence();
    count(state);
    unlock(state + 1);
    done = true;
  }
}

// The loop's registers change in every turn, and it writes to memory too.
__global__ void lock_with_backoff(int* state) {
  for (unsigned delay = 1; atomicCAS(state + 1, 0, 1) != 0; ++delay) {
    atomicAdd(state + 2, 1);
    __nanosleep(delay % 64);
  }
  __threadfence();
  count(state);
  unlock(state + 1);
}

__global__ void shared_lock(int* state) {
  __shared__ int mutex, counter;
  if (threadIdx.x == 0) mutex = counter = 0;
  __syncthreads();
  lock(&mutex);
  count(&counter);
  unlock(&mutex);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(state, counter);
}

__global__ void ticket_lock(int* state) {
  Ref<int> next(state[1]), serving(state[2]);
  int ticket = next.fetch_add(1, cuda::memory_order_relaxed);
  while (serving.load(cuda::memory_order_acquire) != ticket) {
  }
  count(state);
  serving.store(ticket + 1, cuda::memory_order_release);
}

// The last thread of the last block goes first.
__global__ void turns_in_reverse(int* state) {
  int turn = gridDim.x * blockDim.x - 1 - thread_index();
  volatile int* counter = state;
  while (*counter != turn) {
  }
  count(counter);
}

__global__ void wait_and_notify(int* state) {
  Ref<int> counter(state[0]);
  for (int seen; (seen = counter.load()) != thread_index();) counter.wait(seen);
  counter.fetch_add(1);
  counter.notify_all();
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> semaphore(1);

__global__ void with_semaphore(int* state) {
  semaphore.acquire();
  count(state);
  semaphore.release();
}

void counts_every_thread(const char* name, void (*kernel)(int*), int blocks, int threads) {
  Buffer<int> state(3);
  kernel<<<blocks, threads>>>(state);
  check::equal<int>(name, {state.read()[0]}, {blocks * threads});
}

struct Queue {
  int written, taken, slots[4];
};

constexpr int MESSAGES = 50;

__device__ void produce(volatile Queue* queue) {
  for (int k = 0; k < MESSAGES; ++k) {
    while (k - queue->taken == 4) {
    }
    queue->slots[k % 4] = k * k;
    __threadfence();
    queue->written = k + 1;
  }
}

__device__ void consume(volatile Queue* queue, int* out) {
  for (int k = 0; k < MESSAGES; ++k) {
    while (queue->written == k) {
    }
    __threadfence();
    out[k] = queue->slots[k % 4];
    __threadfence();
    queue->taken = k + 1;
  }
}

__global__ void pass_messages(Queue* queue, int producer, int consumer, int* out) {
  if (thread_index() == consumer)
    consume(queue, out);
  else if (thread_index() == producer)
    produce(queue);
  __syncthreads();
}

void messages(const char* name, int producer, int consumer) {
  Buffer<Queue> queue(1);
  Buffer<int> out(MESSAGES);
  pass_messages<<<20, 64>>>(queue, producer, consumer, out);
  check::each(name, out, [](int k) { return k * k; });
}

// A grid-wide barrier made by hand, with no cooperative launch.
__global__ void meet(int* arrived, volatile int* values, int* out) {
  values[thread_index()] = thread_index();
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {
    }
    __threadfence();
  }
  __syncthreads();
  out[thread_index()] = values[gridDim.x * blockDim.x - 1 - thread_index()];
}

void barrier_between_blocks() {
  Buffer<int> arrived(1), values(640), out(640);
  meet<<<10, 64>>>(arrived, values, out);
  check::each("barrier between blocks", out, [](int i) { return 639 - i; });
}

// Each tile publishes its own sum, then the sum of all tiles up to it, with the state in two bits.
__global__ void look_back_scan(unsigned* tiles_begun, unsigned* published, unsigned* out) {
  enum State : unsigned { NOTHING, OWN_SUM, PREFIX };
  __shared__ unsigned tile, before, sums[64];
  int t = threadIdx.x;
  if (t == 0) tile = atomicAdd(tiles_begun, 1);
  __syncthreads();
  sums[t] = scramble(tile * 64 + t) % 100;
  for (int distance = 1; distance < 64; distance *= 2) {
    __syncthreads();
    unsigned earlier = t >= distance ? sums[t - distance] : 0;
    __syncthreads();
    sums[t] += earlier;
  }
  if (t == 63) {
    Ref<unsigned>(published[tile]).store(sums[t] << 2 | OWN_SUM);
    before = 0;
    for (int other = tile - 1; other >= 0; --other) {
      unsigned word;
      while ((word = Ref<unsigned>(published[other]).load()) == NOTHING) {
      }
      before += word >> 2;
      if ((word & 3) == PREFIX) break;
    }
    Ref<unsigned>(published[tile]).store((before + sums[t]) << 2 | PREFIX);
  }
  __syncthreads();
  out[tile * 64 + t] = before + sums[t];
}

void decoupled_look_back() {
  Buffer<unsigned> tiles_begun(1), published(200), out(200 * 64);
  look_back_scan<<<200, 64>>>(tiles_begun, published, out);
  unsigned sum = 0;
  check::each("decoupled look-back", out, [&](int i) { return sum += scramble(i) % 100; });
}

__device__ int split_barrier(int i) {
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ alignas(Barrier) char storage[sizeof(Barrier)];
  __shared__ int values[96];
  auto* barrier = reinterpret_cast<Barrier*>(storage);
  if (threadIdx.x == 0) init(barrier, blockDim.x);
  __syncthreads();
  for (int round = 0; round < 3; ++round) {
    values[threadIdx.x] = i;
    barrier->wait(barrier->arrive());
    i = values[(threadIdx.x + 33) % 96];
    barrier->arrive_and_wait();
  }
  return i;
}

int main() {
  counts_every_thread("spin lock between lanes", spin_lock, 1, 32);
  counts_every_thread("spin lock between warps", spin_lock, 1, 128);
  counts_every_thread("spin lock between blocks", spin_lock, 6, 48);
  counts_every_thread("spin lock in a callee", spin_lock_in_callee, 2, 48);
  counts_every_thread("lock released inside the loop", try_lock, 2, 48);
  counts_every_thread("lock with backoff", lock_with_backoff, 2, 48);
  counts_every_thread("lock in shared memory", shared_lock, 3, 80);
  counts_every_thread("ticket lock", ticket_lock, 3, 48);
  counts_every_thread("turns in reverse", turns_in_reverse, 3, 48);
  counts_every_thread("wait and notify", wait_and_notify, 2, 40);
  counts_every_thread("semaphore", with_semaphore, 2, 40);
  messages("messages between lanes", 3, 17);
  messages("messages to a later warp", 0, 40);
  messages("messages to an earlier warp", 40, 0);
  messages("messages to a later block", 0, 19 * 64);
  messages("messages to an earlier block", 19 * 64, 0);
  barrier_between_blocks();
  decoupled_look_back();
  check::on_device<split_barrier>("cuda::barrier",
                                  [](int i) { return i / 96 * 96 + (i + 3) % 96; });
  return check::status();
}
