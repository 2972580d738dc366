// Steps that reach memory. `Survey` finds the shape of a base register, and then any number of
// accesses at constant offsets from it share that shape.
#include "request.hpp"
#include "steps.hpp"

namespace warplens {
namespace {

// A 64-bit literal, among operands that are aligned to 32 bits.
using Wide = uint64_t __attribute__((aligned(4)));

// Addresses within a window have 32 bits, and wrap around as such, in whatever register.
template <class Stored, class Used, bool kIsUniform>
struct Survey : Step {
  Word base, shape, size;

  bool run(Context& c) const {
    Shape& known = c.warp.worker->shapes[shape];
    if (UNLIKELY(!c.lanes)) return true;
    const Stored* const addresses = reinterpret_cast<const Stored*>(
        kIsUniform ? c.uniforms + (base - kUniform) : c.registers + base);
    const Used anchor = addresses[kIsUniform ? 0 : first(c.lanes)];
    known.origin = std::make_signed_t<Used>(anchor);
    if constexpr (kIsUniform) {
      static constexpr Word kAlike[kLanes] = {};
      if (known.lanes != c.lanes) known.learn(kAlike, Word{0}, c.lanes, size);
    } else if (UNLIKELY(!known.matches(addresses, anchor, c.lanes))) {
      known.learn(addresses, anchor, c.lanes, size);
    }
    return true;
  }
};

// What moves in one piece, so that a flag and its value are never torn apart.
template <size_t kSize>
struct Piece {
  typedef char Type __attribute__((vector_size(kSize), aligned(1)));
};
template <>
struct Piece<1> {
  using Type = char;
};

template <class T, int kCount>
struct Access : Step {
  static constexpr Word kSize = sizeof(T) * kCount;
  using Whole = typename Piece<kSize>::Type;

  Word data[kCount], shape, site;
  Wide offset;  // with the window of the state space

  Request request(Warp& warp) const {
    Shape& known = warp.worker->shapes[shape];
    return {warp, known, site, known.origin + offset};
  }
};

template <class T, int kCount>
struct Load : Access<T, kCount> {
  void move(char* registers, int lane, char* pointer) const {
    const auto whole = *reinterpret_cast<const volatile typename Load::Whole*>(pointer);
    for (int i = 0; i < kCount; ++i) {
      std::memcpy(registers + this->data[i] + lane * sizeof(T),
                  reinterpret_cast<const char*>(&whole) + i * sizeof(T), sizeof(T));
    }
  }

  template <int kStride>
  void move_row(char* registers, int start, char* pointer) const {
    for (int i = 0; i < kCount; ++i) {
      T* __restrict const to = reinterpret_cast<T*>(registers + this->data[i]) + start;
      const T* __restrict const from = reinterpret_cast<const T*>(pointer) + i;
      for (int lane = 0; lane < kRow; ++lane) to[lane] = from[lane * kStride * kCount];
    }
  }
};

template <class T, int kCount>
struct Store : Access<T, kCount> {
  void move(char* registers, int lane, char* pointer) const {
    typename Store::Whole whole;
    for (int i = 0; i < kCount; ++i) {
      std::memcpy(reinterpret_cast<char*>(&whole) + i * sizeof(T),
                  registers + this->data[i] + lane * sizeof(T), sizeof(T));
    }
    *reinterpret_cast<volatile typename Store::Whole*>(pointer) = whole;
  }

  template <int kStride>
  void move_row(char* registers, int start, char* pointer) const {
    T row[kRow][kCount];
    for (int lane = 0; lane < kRow; ++lane) {
      for (int i = 0; i < kCount; ++i) {
        row[lane][i] = reinterpret_cast<const T*>(registers + this->data[i])[start + lane];
      }
    }
    std::memcpy(pointer, row, kStride ? sizeof row : sizeof row[0]);
  }
};

// Gives each lane's place in the host, for a generated step to update.
struct Point : Access<uint64_t, 1> {
  void move(char* registers, int lane, char* pointer) const {
    reinterpret_cast<char**>(registers + data[0])[lane] = pointer;
  }
};

// With kByLane, each lane moves by itself, as accesses that other threads may be watching must.
template <class Mover, bool kByLane>
struct Transfer : Mover {
  __attribute__((always_inline)) bool run(Context& c) const {
    if (UNLIKELY(!c.lanes)) return true;
    const Request request = this->request(c.warp);
    const Shape& shape = request.shape;
    Worker& worker = *c.warp.worker;
    char* const origin =
        request.admit(kByLane ? worker.program.sites[this->site].size : Mover::kSize);
    if (UNLIKELY(!origin)) return run_slowly(c.registers, c.warp);

    const bool is_local = worker.reaches[this->site].region.space == Space::Local;
    if constexpr (!kByLane) {
      if (shape.layout == Layout::Rows && !is_local)
        return move_rows<1>(c.registers, origin, shape);
      if (shape.layout == Layout::Broadcasts && !is_local) {
        return move_rows<0>(c.registers, origin, shape);
      }
    }
    move_lanes(c.registers, origin, shape, is_local ? worker.plan.stack_stride() : 0);
    return true;
  }

 private:
  template <int kStride>
  bool move_rows(char* registers, char* origin, const Shape& shape) const {
    const Mover mover = *this;  // a copy, which the compiler knows that no store changes
    for (int start = 0; start < kLanes; start += kRow) {
      mover.template move_row<kStride>(registers, start, origin + shape.offsets[start]);
    }
    return true;
  }

  void move_lanes(char* registers, char* origin, const Shape& shape, size_t stride) const {
    const Mover mover = *this;
    if (shape.lanes == kAllLanes && !stride) {
      for (int lane = 0; lane < kLanes; ++lane)
        mover.move(registers, lane, origin + shape.offsets[lane]);
    } else {
      for (int lane : Each{shape.lanes}) {
        mover.move(registers, lane, origin + shape.offsets[lane] + lane * stride);
      }
    }
  }

  __attribute__((noinline)) bool run_slowly(char* registers, Warp& warp) const {
    const Request request = this->request(warp);
    char* pointers[kLanes];
    if (!request.admit_each(pointers)) return false;
    for (int lane : Each{request.shape.lanes}) this->move(registers, lane, pointers[lane]);
    return true;
  }
};

template <class T, int kCount>
void add_transfers(Handlers& handlers) {
  if constexpr (sizeof(T) * kCount <= 32) {
    const auto form = std::to_string(sizeof(T) * 8) + "x" + std::to_string(kCount);
    handlers["load." + form] = handler<Transfer<Load<T, kCount>, false>>;
    handlers["store." + form] = handler<Transfer<Store<T, kCount>, false>>;
    handlers["load.ordered." + form] = handler<Transfer<Load<T, kCount>, true>>;
    handlers["store.ordered." + form] = handler<Transfer<Store<T, kCount>, true>>;
    if constexpr (kCount < 8) add_transfers<T, kCount * 2>(handlers);
  }
}

}  // namespace

void add_access_handlers(Handlers& handlers) {
  handlers.insert({
      {"survey.32.window", handler<Survey<uint32_t, uint32_t, false>>},
      {"survey.64.window", handler<Survey<uint64_t, uint32_t, false>>},
      {"survey.64.generic", handler<Survey<uint64_t, uint64_t, false>>},
      {"survey.uniform.window", handler<Survey<uint32_t, uint32_t, true>>},
      {"survey.uniform.generic", handler<Survey<uint64_t, uint64_t, true>>},
      {"point", handler<Transfer<Point, true>>},
  });
  add_transfers<uint8_t, 1>(handlers);
  add_transfers<uint16_t, 1>(handlers);
  add_transfers<uint32_t, 1>(handlers);
  add_transfers<uint64_t, 1>(handlers);
  add_transfers<__uint128_t, 1>(handlers);
}

}  // namespace warplens
