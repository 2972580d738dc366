// The accesses to a line that a later one could race with. One record stands for a piece of a
// warp's access, so regular code needs less memory for this than for its data.
#pragma once

#include <array>
#include <utility>

#include "arena.hpp"
#include "footprint.hpp"
#include "view.hpp"

namespace warplens::check {

// Odd ones write. Narrow ones are atomic only within their block.
enum Kind : uint8_t {
  kRead,
  kWrite,
  kVolatileRead,  // of data: one that waits on a flag is atomic
  kVolatileWrite,
  kAtomicRead,
  kAtomicWrite,
  kNarrowRead,
  kNarrowWrite,
  kKinds,
};

constexpr uint8_t kAllKinds = 0xff;
constexpr uint8_t kFlagKinds =
    1 << kVolatileRead | 1 << kVolatileWrite | 1 << kAtomicWrite | 1 << kNarrowWrite;

constexpr bool writes(Kind kind) { return kind & 1; }

constexpr bool conflict_within_block(Kind a, Kind b) {
  const bool is_volatile_data = std::min(a, b) == kVolatileRead && std::max(a, b) == kVolatileWrite;
  return (writes(a) || writes(b)) && (std::min(a, b) <= kWrite || is_volatile_data);
}

constexpr bool conflict_between_blocks(Kind a, Kind b) {
  return conflict_within_block(a, b) || ((writes(a) || writes(b)) && std::max(a, b) >= kNarrowRead);
}

// For each kind, a bit for each that it can conflict with.
constexpr auto kRivals = [] {
  std::array<uint8_t, kKinds> rivals{};
  for (int a = 0; a < kKinds; ++a) {
    for (int b = 0; b < kKinds; ++b) rivals[a] |= conflict_between_blocks(Kind(a), Kind(b)) << b;
  }
  return rivals;
}();

// Part of the time of an asynchronous copy, which is then after everything, until it is awaited.
constexpr Time kInFlight = Time{1} << 63;

struct Record {
  Piece piece;
  uint8_t warp;
  Time time;
  Word block;
  Word site : 20;
  Kind kind : 4;
  Word tracker : 8;  // the mbarrier, counted from 1, through which a copy was awaited

  Strand strand() const { return tracker ? kLanes + tracker : warp; }
};
static_assert(sizeof(Record) == 40);

// Storage for records, in powers of two.
class Pool {
 public:
  Record* take(Word capacity);
  void give(Record* records, Word capacity);

 private:
  Arena arena_;
  std::vector<Record*> idle_[16];
};

// How far apart two threads are.
enum Distance : Word { kSameThread, kSameWarp, kSameBlock, kSameGrid };

// How a kind of memory keeps its histories short.
struct Thinning {
  Word from;       // records
  Distance crowd;  // two readers so far apart are enough, or kSameThread if no two are
};

struct History {
  ByteMask touched = 0, written = 0;  // these and `kinds` may have more than the records
  ByteMask crowded = 0;               // where one more record of `crowd_kind` would add nothing
  Record* records = nullptr;          // the oldest first
  uint16_t size = 0, capacity = 0;
  uint8_t kinds = 0;
  Kind crowd_kind = kRead;
  bool has_copies = false;
  bool has_overlaps = false;  // without which there is nothing to thin

  Record* begin() const { return records; }
  Record* end() const { return records + size; }

  bool may_conflict(Kind kind, ByteMask bytes) const {
    return kinds & kRivals[kind] && bytes & (writes(kind) ? touched : written);
  }

  bool has_enough(Kind kind, ByteMask bytes) const {
    return kind == crowd_kind && !(bytes & ~crowded);
  }

  // The piece comes apart, as a record that was put together just now would be slow to copy.
  void add(const Record& record, const Piece& piece, Pool& pool, Thinning thinning) {
    if (UNLIKELY(size == capacity)) make_room(pool, thinning);
    note(record, piece.bytes);
    (records[size++] = record).piece = piece;
  }

  void erase(ByteMask bytes, uint8_t of_kinds = kAllKinds);
  // Keeps only what one block has done since a time.
  void restart(Word block, Time since);

 private:
  void note(const Record& record, ByteMask bytes) {
    has_overlaps |= bool(touched & bytes);
    touched |= bytes;
    if (writes(record.kind)) written |= bytes;
    kinds |= 1 << record.kind;
    has_copies |= record.time >= kInFlight;
  }
  void make_room(Pool& pool, Thinning thinning);
  void thin(Distance crowd);
};

// Those of global memory, in pages that a hash table finds.
class Histories {
 public:
  History& at(Address line) {
    Entry* entry = &locate(line / kPageBytes);
    if (UNLIKELY(!entry->page)) entry = &add(line / kPageBytes);
    return entry->page[line % kPageBytes / kLineBytes];
  }
  History* find(Address line) { return locate(line / kPageBytes).page ? &at(line) : nullptr; }

 private:
  static constexpr Address kPageBytes = 16 * kLineBytes;
  struct Entry {
    Address number;
    History* page;
  };

  Entry& locate(Address number) {
    for (size_t index = number * 0x9e3779b97f4a7c15 >> 32;; ++index) {
      Entry& entry = entries_[index & (entries_.size() - 1)];
      if (entry.number == number || !entry.page) return entry;
    }
  }
  Entry& add(Address number);

  std::vector<Entry> entries_{64};
  size_t pages_ = 0;
  Arena arena_;
};

}  // namespace warplens::check
