// What the program and warplens say to each other. warplens/host/channel.py is the other end.
//
// A call sends its arguments as they are. warplens then gives orders, such as "store these bytes
// there", and the last of them is to return. So the shim needs to know almost nothing of the API.
#pragma once

#include <cstdint>

namespace warplens {

using Word = std::uint64_t;

constexpr int kArguments = 10;

struct Request {
  char name[64];
  Word site;  // the address that the call returns to
  Word payload_bytes;
  Word posted;  // nonzero if the thread has gone on without waiting, and so takes no orders
  Word tag;     // names the call in the log of tasks, if there is one
  Word arguments[kArguments];
};

enum class Code : Word {
  Return,    // status; the payload is the call's result for the shim itself
  Store,     // address; the payload goes there
  Load,      // address, size -> the bytes
  Print,     // 1 or 2; the payload goes to standard output or error
  Protect,   // address, size, protection -> 0 or -errno
  Transfer,  // the payload is a Transfer -> 0, once it is done
  Describe,  // a registered host address -> a Description, then the device's name for it
  Locate,    // a code address -> its offset in its file, then the file's path
  Share,     // address, size: move these pages into the mirror file -> 0 or -errno
  Unshare,   // address, size: and back -> 0 or -errno
  Serve,     // start a thread that waits for callbacks
  Call,      // function, three arguments -> the nanoseconds that it took
  Doubt,     // launches that have been accepted before may now be refused
  Map,       // address, size; comes with the device's file and the mirror file
  Unwind,    // -> the return addresses on the thread's stack, innermost first
  Farewell,  // send one more request on this connection, if the process ends by `exit`
  // Pointers, start, size, whether it is the program's own call -> the real driver's status, and
  // that part of the payload. The payload has a name, the arguments, what they point to, and last
  // the indices of the words that are pointers, and so hold offsets into it.
  Invoke,
};

struct Order {
  Code code;
  Word operands[4];
  Word payload_bytes;
};

// An answer is a signed word; for Load, Describe, Locate and Unwind, that many bytes follow.

struct Transfer {
  struct Side {
    Word address, pitch, slice_pitch;
  } to, from;
  Word width, height, depth;
};

struct Description {
  Word binary;  // the address of its fat binary's wrapper
  Word is_function;
};

}  // namespace warplens
