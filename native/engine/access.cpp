// Steps that reach memory. `Survey` finds the shape of a base register, and then any number of
// accesses at constant offsets from it share that shape.
//
// The common case of each is a leaf function, and so needs no stack frame.
#include "request.hpp"
#include "steps.hpp"

namespace warplens {
namespace {

// Addresses within a window have 32 bits, and wrap around as such, in whatever register.
template <class Stored, class Used, bool kIsUniform>
struct Survey {
  Word base, shape, size;

  static bool run(const Word* step, char* registers, char* uniforms, Mask lanes, Warp* warp) {
    const auto& self = *reinterpret_cast<const Survey*>(step);
    Shape& known = warp->shapes[self.shape];
    const Stored* const addresses = self.addresses(registers, uniforms);
    const Used anchor = addresses[kIsUniform ? 0 : first(lanes)];
    known.origin = std::make_signed_t<Used>(anchor);
    if (UNLIKELY(kIsUniform ? known.lanes != lanes : !known.matches(addresses, anchor, lanes))) {
      return learn(step, registers, uniforms, lanes, warp);
    }
    return true;
  }

  __attribute__((noinline)) static bool learn(const Word* step, char* registers, char* uniforms,
                                              Mask lanes, Warp* warp) {
    static constexpr Stored kAlike[kLanes] = {};
    const auto& self = *reinterpret_cast<const Survey*>(step);
    const Stored* const addresses = kIsUniform ? kAlike : self.addresses(registers, uniforms);
    warp->shapes[self.shape].learn(addresses, Used(addresses[first(lanes)]), lanes, self.size);
    return true;
  }

  const Stored* addresses(const char* registers, const char* uniforms) const {
    return reinterpret_cast<const Stored*>(kIsUniform ? uniforms + (base - kUniform)
                                                      : registers + base);
  }
};

template <class T, size_t kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * kCount), aligned(1)));
};
template <class T, size_t kCount>
using Vector = typename VectorOf<T, kCount>::Type;

// A lane's elements move in one piece, so that a flag and its value are never torn apart.
template <class T, int kCount>
struct Load {
  static constexpr Word kStoredBytes = 0;

  static void move_lane(const Word* data, char* registers, int lane, char* pointer) {
    const auto whole = *reinterpret_cast<const volatile Vector<T, kCount>*>(pointer);
    for (int i = 0; i < kCount; ++i) reinterpret_cast<T*>(registers + data[i])[lane] = whole[i];
  }

  template <Layout kLayout>
  static void move_row(const Word* data, char* registers, int row, char* pointer) {
    for (int i = 0; i < kCount; ++i) {
      const T* const from = reinterpret_cast<const T*>(pointer) + i;
      Vector<T, kRow> values = Vector<T, kRow>{} + *from;
      if constexpr (kLayout == Layout::Rows && kCount == 1) {
        values = *reinterpret_cast<const Vector<T, kRow>*>(from);
      } else if constexpr (kLayout == Layout::Rows) {
        for (int lane = 0; lane < kRow; ++lane) values[lane] = from[lane * kCount];
      }
      reinterpret_cast<Vector<T, kRow>*>(registers + data[i])[row] = values;
    }
  }
};

template <class T, int kCount>
struct Store {
  static constexpr Word kStoredBytes = sizeof(T);

  static void move_lane(const Word* data, char* registers, int lane, char* pointer) {
    Vector<T, kCount> whole;
    for (int i = 0; i < kCount; ++i) whole[i] = reinterpret_cast<T*>(registers + data[i])[lane];
    *reinterpret_cast<volatile Vector<T, kCount>*>(pointer) = whole;
  }

  template <Layout kLayout>
  static void move_row(const Word* data, char* registers, int row, char* pointer) {
    if constexpr (kLayout == Layout::Rows && kCount == 1) {
      *reinterpret_cast<Vector<T, kRow>*>(pointer) =
          reinterpret_cast<const Vector<T, kRow>*>(registers + data[0])[row];
    } else {
      for (int lane = 0; lane < (kLayout == Layout::Rows ? kRow : 1); ++lane) {
        move_lane(data, registers, row * kRow + lane, pointer + lane * kCount * sizeof(T));
      }
    }
  }
};

// Gives each lane's place in the host, for a generated step to update.
struct Point {
  static constexpr Word kStoredBytes = 0;

  static void move_lane(const Word* data, char* registers, int lane, char* pointer) {
    reinterpret_cast<char**>(registers + data[0])[lane] = pointer;
  }
};

// With kByLane, each lane moves by itself, as it must when other threads may be watching.
template <class Mover, int kCount, bool kByLane>
struct Transfer {
  std::array<Word, kCount> data;
  Word shape, site;
  uint64_t offset __attribute__((packed, aligned(4)));  // with the window of the state space

  static bool run(const Word* step, char* registers, char* uniforms, Mask lanes, Warp* warp) {
    const auto& self = *reinterpret_cast<const Transfer*>(step);
    Reach& reach = warp->reaches[self.site];
    if (UNLIKELY(!reach.admits(warp->shapes[self.shape]))) {
      return review(step, registers, uniforms, lanes, warp);
    }
    ++reach.repeats;
    return move(step, registers, uniforms, lanes, warp);
  }

 private:
  __attribute__((always_inline)) static bool move(const Word* step, char* registers, char* uniforms,
                                                  Mask lanes, Warp* warp) {
    const auto& self = *reinterpret_cast<const Transfer*>(step);
    if constexpr (!kByLane) {
      const Layout layout = warp->reaches[self.site].layout;
      if (layout == Layout::Scattered) return move_lanes(step, registers, uniforms, lanes, warp);
      if (layout == Layout::Rows) {
        self.template move_rows<Layout::Rows>(registers, *warp);
      } else {
        self.template move_rows<Layout::Broadcasts>(registers, *warp);
      }
      return true;
    }
    return move_lanes(step, registers, uniforms, lanes, warp);
  }

  char* host_origin(const Warp& warp) const {
    const Reach& reach = warp.reaches[site];
    return reinterpret_cast<char*>(warp.shapes[shape].origin + reach.bias +
                                   warp.bias[Word(reach.space)]);
  }

  template <Layout kLayout>
  __attribute__((always_inline)) void move_rows(char* registers, const Warp& warp) const {
    const auto slots = data;  // a copy, which the compiler knows that no store changes
    const int64_t* const rows = warp.shapes[shape].rows;
    char* const origin = host_origin(warp);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      Mover::template move_row<kLayout>(slots.data(), registers, row, origin + rows[row]);
    }
  }

  __attribute__((noinline)) static bool move_lanes(const Word* step, char* registers, char*,
                                                   Mask lanes, Warp* warp) {
    const auto& self = *reinterpret_cast<const Transfer*>(step);
    const auto slots = self.data;
    const int64_t* const offsets = warp->shapes[self.shape].offsets;
    const uint64_t stride = warp->reaches[self.site].lane_stride;
    char* const origin = self.host_origin(*warp);
    if (lanes == kAllLanes && !stride) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        Mover::move_lane(slots.data(), registers, lane, origin + offsets[lane]);
      }
    } else {
      for (int lane : Each{lanes}) {
        Mover::move_lane(slots.data(), registers, lane, origin + offsets[lane] + lane * stride);
      }
    }
    return true;
  }

  enum class Review { Together, Moved, Faulted };

  __attribute__((noinline)) Review admit(char* registers, Mask lanes, Warp& warp) const {
    const Values stored{registers, data.data(), kCount, Mover::kStoredBytes};
    const Values* const values = Mover::kStoredBytes ? &stored : nullptr;
    Reach& reach = warp.reaches[site];
    if (const Shape& known = warp.shapes[shape]; UNLIKELY(reach.admits_observed(known))) {
      ++reach.repeats;
      warp.worker->observer->access(
          warp, {site, reach.space, known, known.origin + offset, false, values});
      return Review::Together;
    }
    Request request(warp, shape, site, offset, values);
    if (request.admit_together()) return Review::Together;
    char* pointers[kLanes];
    if (!request.admit_each(pointers)) return Review::Faulted;
    for (int lane : Each{lanes}) Mover::move_lane(data.data(), registers, lane, pointers[lane]);
    return Review::Moved;
  }

  __attribute__((noinline)) static bool review(const Word* step, char* registers, char* uniforms,
                                               Mask lanes, Warp* warp) {
    const Review review = reinterpret_cast<const Transfer*>(step)->admit(registers, lanes, *warp);
    if (review == Review::Together) return move(step, registers, uniforms, lanes, warp);
    return review == Review::Moved;
  }
};

// `red.add` of integers to one address for the whole warp, as counters are kept.
template <class T>
struct Sum {
  Word base, amount, shape, site;
  uint64_t offset __attribute__((packed, aligned(4)));

  static bool run(const Word* step, char* registers, char* uniforms, Mask lanes, Warp* warp) {
    const auto& self = *reinterpret_cast<const Sum*>(step);
    Shape& shape = warp->shapes[self.shape];
    Reach& reach = warp->reaches[self.site];
    shape.origin = read_lane<Address>(self.base, 0, registers, uniforms);
    if (UNLIKELY(shape.lanes != lanes || !reach.admits(shape)))
      return self.review(registers, uniforms, lanes, *warp);
    ++reach.repeats;
    self.add(reinterpret_cast<char*>(shape.origin + reach.bias), registers, uniforms, lanes);
    return true;
  }

 private:
  void add(char* pointer, const char* registers, const char* uniforms, Mask lanes) const {
    T total = read_lane<T>(amount, 0, registers, uniforms) * count(lanes);
    if (!(amount & kUniform)) {
      total = 0;
      for (int lane : Each{lanes}) total += read_lane<T>(amount, lane, registers, uniforms);
    }
    __atomic_fetch_add(reinterpret_cast<T*>(pointer), total, __ATOMIC_SEQ_CST);
  }

  __attribute__((noinline)) bool review(char* registers, char* uniforms, Mask lanes,
                                        Warp& warp) const {
    Shape& known = warp.shapes[shape];
    Reach& reach = warp.reaches[site];
    // Where the request is not counted, the lanes do not change the verdict.
    const bool is_counted = warp.worker->program.sites[site].row != kNone;
    if (is_counted || !reach.admits(known)) {
      static constexpr Word kAlike[kLanes] = {};
      if (known.lanes != lanes) known.learn(kAlike, Word{0}, lanes, sizeof(T));
      Request request(warp, shape, site, offset);
      char* pointers[kLanes];
      if (!request.admit_together()) return request.admit_each(pointers);  // which are all invalid
    }
    add(reinterpret_cast<char*>(known.origin + reach.bias), registers, uniforms, lanes);
    return true;
  }
};

bool add_subtotal(const Word* step, char* registers, char* uniforms, Mask, Warp* warp) {
  const Word operand = reinterpret_cast<const Sum<uint64_t>*>(step)->amount;
  auto& subtotal = *reinterpret_cast<uint64_t*>(uniforms + (operand - kUniform));
  const bool is_valid = !subtotal || Sum<uint64_t>::run(step, registers, uniforms, only(0), warp);
  subtotal = 0;
  return is_valid;
}

// The source of a `cp.async` that may read fewer bytes than it writes.
template <int kCount>
struct LoadPrefix {
  std::array<Word, kCount> data;
  Word sizes, shape, site;
  uint64_t offset __attribute__((packed, aligned(4)));

  static bool run(const Word* step, char* registers, char* uniforms, Mask lanes, Warp* warp) {
    using Whole = Transfer<Load<Word, kCount>, kCount, false>;
    const auto& self = *reinterpret_cast<const LoadPrefix*>(step);
    const Word* const sizes = reinterpret_cast<const Word*>(registers + self.sizes);
    Mask partial = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      partial |= kLaneBits[lane] & -Mask(sizes[lane] < Word{sizeof self.data});
    }
    if (!(partial & lanes)) {
      const Whole whole{self.data, self.shape, self.site, self.offset};
      return Whole::run(reinterpret_cast<const Word*>(&whole), registers, uniforms, lanes, warp);
    }
    char* pointers[kLanes];
    if (!Request(*warp, self.shape, self.site, self.offset).admit_each(pointers, sizes))
      return false;
    for (int lane : Each{lanes}) {
      char padded[sizeof self.data] = {};
      std::memcpy(padded, pointers[lane], std::min<size_t>(sizes[lane], sizeof padded));
      Load<Word, kCount>::move_lane(self.data.data(), registers, lane, padded);
    }
    return true;
  }
};

template <class T, int kCount>
void add_transfers(Handlers& handlers) {
  if constexpr (sizeof(T) * kCount <= 32) {
    const auto form = std::to_string(sizeof(T) * 8) + "x" + std::to_string(kCount);
    handlers["load." + form] = Transfer<Load<T, kCount>, kCount, false>::run;
    handlers["store." + form] = Transfer<Store<T, kCount>, kCount, false>::run;
    handlers["load.ordered." + form] = Transfer<Load<T, kCount>, kCount, true>::run;
    handlers["store.ordered." + form] = Transfer<Store<T, kCount>, kCount, true>::run;
    if constexpr (kCount < 8) add_transfers<T, kCount * 2>(handlers);
  }
}

}  // namespace

void add_access_handlers(Handlers& handlers) {
  handlers.insert({
      {"survey.32.window", Survey<uint32_t, uint32_t, false>::run},
      {"survey.64.window", Survey<uint64_t, uint32_t, false>::run},
      {"survey.64.generic", Survey<uint64_t, uint64_t, false>::run},
      {"survey.uniform.window", Survey<uint32_t, uint32_t, true>::run},
      {"survey.uniform.generic", Survey<uint64_t, uint64_t, true>::run},
      {"load.prefix.1", LoadPrefix<1>::run},
      {"load.prefix.2", LoadPrefix<2>::run},
      {"load.prefix.4", LoadPrefix<4>::run},
      {"sum.subtotal", add_subtotal},
      {"sum.32", Sum<uint32_t>::run},
      {"sum.64", Sum<uint64_t>::run},
      {"copy.bulk", copy_bulk},
      {"point", Transfer<Point, 1, true>::run},
  });
  add_transfers<uint8_t, 1>(handlers);
  add_transfers<uint16_t, 1>(handlers);
  add_transfers<uint32_t, 1>(handlers);
  add_transfers<uint64_t, 1>(handlers);
  add_transfers<__uint128_t, 1>(handlers);
}

}  // namespace warplens
