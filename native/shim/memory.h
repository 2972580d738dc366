// The program's side of device memory. Functions that return int give 0 or -errno.
#pragma once

#include <cstddef>

#include "protocol.h"

namespace warplens {

struct MemoryFiles {
  int device = -1;
  int mirror = -1;  // holds registered host pages, each at the offset that is its address
};

// Maps the device's address space with no access; warplens opens pinned and managed parts.
bool map_device(MemoryFiles files, char* address, size_t size);

// Whether a kernel has faulted since the last reset. warplens keeps this in the first byte.
bool device_has_faulted();

// Copies to or from the program's own memory.
void transfer(const Transfer& rows);

// Keeps whole pages in place and content, but lets warplens map them too.
int share(char* address, size_t size);
int unshare(char* address, size_t size);

// In a forked child: gives up everything that is shared with the parent.
void release_memory();

}  // namespace warplens
