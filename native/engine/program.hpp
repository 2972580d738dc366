// A prepared kernel, as warplens/engine/assembler.py lays it out.
#pragma once

#include <cstring>
#include <vector>

#include "lanes.hpp"

namespace warplens {

struct Warp;

// What the code calls for each step. False, from one that can, means that the launch has faulted.
using Handler = bool (*)(const Word* operands, char* registers, char* uniforms, Mask lanes, Warp*);

constexpr Word kNone = ~Word{0};

// An operand is an offset into the warp's registers or, with this bit, into the block's uniforms.
// A register holds 32 values side by side, a uniform holds one, and a predicate is a Mask in both.
constexpr Word kUniform = Word{1} << 31;

inline const char* locate(Word operand, const char* registers, const char* uniforms) {
  return operand & kUniform ? uniforms + (operand - kUniform) : registers + operand;
}

inline Mask read_predicate(Word operand, const char* registers, const char* uniforms) {
  return *reinterpret_cast<const Mask*>(locate(operand, registers, uniforms));
}

template <class T>
T read_lane(Word operand, int lane, const char* registers, const char* uniforms) {
  return reinterpret_cast<const T*>(
      locate(operand, registers, uniforms))[operand & kUniform ? 0 : lane];
}

// Registers that every function has.
constexpr Word kFrameBase = 0;   // where its variables start in local memory
constexpr Word kStackTop = 128;  // where they end
constexpr Word kFirstRegister = 704;

// What a collective shows to the other lanes. Each width has its own, so that lanes never overlap.
constexpr Word exchange_register(Word bits) { return bits == 64 ? 256 : bits == 32 ? 512 : 640; }

// Uniforms that the engine fills in for each thread block.
constexpr Word kBlockIndex = 0;  // x, y, z, and the block's number in the grid

// Each state space is a window of the generic addresses.
enum class Space : Word { Global, Shared, Local, Constant, Parameter, Generic };
constexpr int kCountedSpaces = 3;

constexpr Address kWindowSize = Address{1} << 32;
constexpr Address kSharedWindow = 0x1010'0000'0000;
constexpr Address kLocalWindow = 0x1020'0000'0000;
constexpr Address kParameterWindow = 0x1030'0000'0000;
constexpr Address kFunctionWindow = 0x1040'0000'0000;
constexpr Address kArenaBase = 0x2000'0000'0000;  // which starts with the constants
constexpr Address kConstantSize = Address{1} << 30;

enum class Exit : Word {
  Jump,    // to `next`
  Branch,  // to `target` where the condition holds
  Switch,  // to the entry `operand` of `table`
  Call,    // function `target`, or the one that `operand` points to, with the arguments in `table`
  Return,  //
  Retire,  // the lanes exit
  Sync,    // at barrier `operand` with `target` threads (an operand), voting the condition
  Arrive,  // the same without waiting
  Meet,    // the lanes in `operand`, exchange `target` bits each, and run the code at `table`
  Sleep,   //
  Stop,    // a trap, or an instruction that we lack
};

// A basic block. It also ends wherever a warp can be suspended.
struct Block {
  Exit exit;
  Word code;
  Word next;
  Word target;
  Word condition;
  Mask negate;
  Word rejoin;  // where lanes that part here meet again
  Word operand;
  Word table;
  Word
      is_injected;  // its exit is a probe's, which must not change the order of the program's warps

  // As `__syncthreads()` is: at barrier 0, for all threads, with no vote.
  bool is_plain_barrier() const {
    return exit == Exit::Sync && (operand & target & condition) == kNone;
  }
};

// In `tables`: the number of results and of parameters, then each one's offset and size.
struct Signature {
  struct Slot {
    Word offset, size;
  };
  Word results, parameters;

  const Slot& result(Word index) const { return reinterpret_cast<const Slot*>(this + 1)[index]; }
  const Slot& parameter(Word index) const { return result(results + index); }
};

struct Function {
  Word entry;  // kNone if the host serves it
  Word register_bytes;
  Word frame_bytes;
  Word frame_alignment;
  Word signature;
  Word address;  // within kFunctionWindow
};

enum class Direction : Word { Load, Store, Update };

// One memory access in the code.
struct Site {
  Space space;
  Direction direction;
  Word size;
  Word unused_tail;  // nvcc loads three words as four, even at the end of an array
  Word merged_size;  // of the wide access that ptxas folds it into
  Word is_absorbed;  // into another site's wide access, which bears its cost
  Word row;          // in the counters; kNone if it is not the program's own
  Word pc;
  Word ordering;  // these two are for observers
  Word scope;

  // A matrix that is too large for one access takes two, which count as one request.
  bool continues(const Site& before) const {
    return pc == before.pc && row == before.row && direction == before.direction;
  }
};

struct Span {
  Word begin, end;
};

// Machine code, from warplens/engine/assembler.py.
class Code {
 public:
  // `run` returns the block whose exit is for the engine to take, or this plus the block that it
  // stopped in front of, or kNone on a fault.
  static constexpr Word kBefore = Word{1} << 31;

  Code(const void* bytes, size_t size);
  Code(const Code&) = delete;
  ~Code();

  Word run(Word offset, Warp& warp, char* registers, char* uniforms) const {
    using Enter = Word (*)(Warp*, char*, char*, const void*);
    return reinterpret_cast<Enter>(start_)(&warp, registers, uniforms, start_ + offset);
  }

 private:
  char* start_;
  size_t size_;
};

struct Program {
  Code code;
  Word prologue;  // computes a thread block's uniforms
  Word epilogue;  // adds its subtotals to memory
  std::vector<Word> tables;
  std::vector<Block> blocks;
  std::vector<Function> functions;  // the kernel first
  std::vector<Site> sites;
  Word rows;
  Word shapes;
  Word polls;

  const Signature& signature(Word at) const {
    return *reinterpret_cast<const Signature*>(&tables[at]);
  }
};

}  // namespace warplens
