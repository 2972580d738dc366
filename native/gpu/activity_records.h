// CUPTI's records, as entries of the spool.
//
// A record does not say which version it is. Later ones add to the end, so each is read as CUDA 12
// has it, and the compiler checks that CUDA 13 has every field that is read in the same place.
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include <cstddef>
#include <type_traits>
#include <utility>

#include "activity_spool.h"

namespace warplens::gpu::activity {

template <class Old, class... Later>
struct Versions {
  const Old& record;
  explicit Versions(const CUpti_Activity& any) : record(reinterpret_cast<const Old&>(any)) {}

  template <class Place>
  static constexpr bool agree(Place place) {
    return ((place(static_cast<Old*>(nullptr)) == place(static_cast<Later*>(nullptr))) && ...);
  }
};

// A field of the `Versions` that is called `versions`.
#define FIELD(name)                                                                  \
  [](auto given) {                                                                   \
    constexpr auto place = [](auto* record) {                                        \
      using Struct = std::remove_pointer_t<decltype(record)>;                        \
      return std::pair(offsetof(Struct, name), sizeof(Struct::name));                \
    };                                                                               \
    static_assert(decltype(given)::agree(place), #name " differs between versions"); \
    return given.record.name;                                                        \
  }(versions)

#if CUPTI_API_VERSION >= 130501
#define NEWEST(record) , record
#else
#define NEWEST(record)
#endif

using Kernel =
    Versions<CUpti_ActivityKernel9, CUpti_ActivityKernel10 NEWEST(CUpti_ActivityKernel13)>;
using Copy = Versions<CUpti_ActivityMemcpy5, CUpti_ActivityMemcpy6 NEWEST(CUpti_ActivityMemcpy7)>;
using PeerCopy = Versions<CUpti_ActivityMemcpyPtoP4 NEWEST(CUpti_ActivityMemcpyPtoP5)>;
using Fill = Versions<CUpti_ActivityMemset4 NEWEST(CUpti_ActivityMemset5)>;
using Wait = Versions<CUpti_ActivitySynchronization, CUpti_ActivitySynchronization2>;
using EventRecord =
    Versions<CUpti_ActivityCudaEvent, CUpti_ActivityCudaEvent2 NEWEST(CUpti_ActivityCudaEvent3)>;

template <class Record>
Entry in_stream(Kind kind, Record versions) {
  Entry entry{kind};
  entry.correlation = FIELD(correlationId);
  entry.context = FIELD(contextId), entry.stream = FIELD(streamId);
  return entry;
}

template <class Record>
Entry work(Kind kind, Record versions) {
  Entry entry = in_stream(kind, versions);
  entry.begin_ns = FIELD(start), entry.end_ns = FIELD(end), entry.device = FIELD(deviceId);
  return entry;
}

inline Entry entry_of(Kernel versions) {
  Entry entry = work(Kind::Kernel, versions);
  const char* const name = FIELD(name);
  entry.name = spool::name(name ? name : "unknown kernel").number;
  entry.id = FIELD(graphNodeId);
  entry.shape[0] = FIELD(gridX), entry.shape[1] = FIELD(gridY), entry.shape[2] = FIELD(gridZ);
  entry.shape[3] = FIELD(blockX), entry.shape[4] = FIELD(blockY), entry.shape[5] = FIELD(blockZ);
  entry.registers = FIELD(registersPerThread);
  entry.static_shared_bytes = FIELD(staticSharedMemory);
  entry.dynamic_shared_bytes = FIELD(dynamicSharedMemory);
  return entry;
}

template <class CopyOfEitherKind>
Entry entry_of(CopyOfEitherKind versions) {
  Entry entry = work(Kind::Copy, versions);
  entry.amount = FIELD(bytes), entry.copy_kind = FIELD(copyKind);
  entry.is_pageable = FIELD(srcKind) == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                      FIELD(dstKind) == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  return entry;
}

inline Entry entry_of(Fill versions) {
  Entry entry = work(Kind::Fill, versions);
  entry.amount = FIELD(bytes);
  return entry;
}

inline Entry entry_of(Wait versions) {
  Entry entry = in_stream(Kind::Wait, versions);
  entry.id = FIELD(cudaEventId);
  return entry;
}

inline Entry entry_of(EventRecord versions) {
  Entry entry = in_stream(Kind::EventRecord, versions);
  entry.id = FIELD(eventId);
  return entry;
}

// This one has only ever had one version.
inline Entry entry_of(const CUpti_ActivityAPI& call, std::string_view name) {
  Entry entry{Kind::Call, spool::name(name).number, call.start, call.end};
  entry.correlation = call.correlationId, entry.thread = call.threadId;
  return entry;
}

#undef FIELD
#undef NEWEST

}  // namespace warplens::gpu::activity
