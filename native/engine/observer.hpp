// The one way to watch execution. With no observer, each hook costs a test of a null pointer.
#pragma once

#include <array>
#include <cstring>

#include "shape.hpp"

namespace warplens {

struct ThreadBlock;

using Addresses = std::array<Address, kLanes>;

inline Addresses addresses_of(const Shape& shape, Address origin) {
  Addresses addresses;
  for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = origin + shape.offsets[lane];
  return addresses;
}

// What a store is about to write.
struct Values {
  const char* registers;
  const Word* slots;
  Word elements, element_bytes;

  const char* at(Word element, int lane) const {
    return registers + slots[element] + lane * element_bytes;
  }
  bool differ(int lane, int other) const {
    for (Word i = 0; i < elements; ++i) {
      if (std::memcmp(at(i, lane), at(i, other), element_bytes)) return true;
    }
    return false;
  }
  bool differ_from(int lane, const char* memory) const {
    for (Word i = 0; i < elements; ++i) {
      if (std::memcmp(at(i, lane), memory + i * element_bytes, element_bytes)) return true;
    }
    return false;
  }
};

// A valid request that is about to be carried out. One that reaches several spaces comes in parts.
struct Access {
  Word site;
  Space space;
  const Shape& shape;
  Address origin;        // the first lane's generic address
  bool is_part;          // then the shape lasts only for this call
  const Values* values;  // null unless it is a plain store
};

// A warp comes to a barrier.
struct Arrival {
  struct Path {
    Word block;
    Mask lanes;
  };
  Word barrier;
  Word threads;  // 0 for all that have not exited
  bool waits;
  bool is_injected;
  Word votes_for, votes_against;
  Path path, other_path;  // the latter has lanes if some are at another instruction

  Word warps() const { return (threads + kLanes - 1) / kLanes; }
};

// Lanes whose members have all come to a collective, which is at the end of this block of code.
struct Meeting {
  Word block;
  Mask lanes;
  const char *registers, *uniforms;

  Word operand(Word operand, int lane) const {
    return read_lane<Word>(operand, lane, registers, uniforms);
  }
};

// `commit_group`, `wait_group` or, as `wait_all`, both.
struct Grouping {
  Word is_bulk, commits;
  Word left;  // groups that may stay in flight, or kNone
};

// Workers call these concurrently, each for its own thread blocks.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void started(const ThreadBlock&, Word /*shared_bytes*/) {}
  // Only in a program that was assembled to return after each block of code.
  virtual void block(const Warp&, Mask, Word /*block*/) {}
  virtual void access(const Warp&, const Access&) {}
  // One end of a lane's bulk copy.
  virtual void range(const Warp&, int /*lane*/, Word /*site*/, Space, Address, Word /*size*/) {}
  virtual void grouped(const Warp&, Mask, const Grouping&) {}
  virtual void fence(const Warp&, Mask, Word /*ordering*/, Word /*scope*/) {}
  virtual void barrier(const Warp&, const Arrival&) {}
  virtual void opened(const ThreadBlock&, Word /*barrier*/, Mask /*waiting_warps*/) {}
  virtual void collective(const Warp&, const Meeting&) {}
  virtual void finished(const Warp&) {}  // this warp was the last of its thread block
  virtual void allocation(Address, uint64_t /*size*/, bool /*freed*/) {}
  virtual void copy(Address /*target*/, Address /*source*/, uint64_t /*size*/) {}
};

// Lets two watch one launch.
class Both : public Observer {
 public:
  Both(Observer& first, Observer& second) : observers_{&first, &second} {}

#define TELL(hook, parameters, arguments)                           \
  void hook parameters override {                                   \
    for (Observer* observer : observers_) observer->hook arguments; \
  }
  TELL(started, (const ThreadBlock& block, Word bytes), (block, bytes))
  TELL(block, (const Warp& warp, Mask lanes, Word block), (warp, lanes, block))
  TELL(access, (const Warp& warp, const Access& access), (warp, access))
  TELL(range, (const Warp& warp, int lane, Word site, Space space, Address at, Word size),
       (warp, lane, site, space, at, size))
  TELL(grouped, (const Warp& warp, Mask lanes, const Grouping& how), (warp, lanes, how))
  TELL(fence, (const Warp& warp, Mask lanes, Word ordering, Word scope),
       (warp, lanes, ordering, scope))
  TELL(barrier, (const Warp& warp, const Arrival& arrival), (warp, arrival))
  TELL(opened, (const ThreadBlock& block, Word barrier, Mask warps), (block, barrier, warps))
  TELL(collective, (const Warp& warp, const Meeting& meeting), (warp, meeting))
  TELL(finished, (const Warp& warp), (warp))
  TELL(allocation, (Address address, uint64_t size, bool freed), (address, size, freed))
  TELL(copy, (Address target, Address source, uint64_t size), (target, source, size))
#undef TELL

 private:
  Observer* const observers_[2];
};

}  // namespace warplens
