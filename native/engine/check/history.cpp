#include "history.hpp"

#include <algorithm>

namespace warplens::check {
namespace {

Distance distance(const Record& a, const Record& b) {
  if (a.block != b.block) return kSameGrid;
  if (a.strand() != b.strand()) return kSameBlock;
  const Piece &p = a.piece, &q = b.piece;
  const bool alike = p.base == q.base && p.stride == q.stride && (p.stride || p.lanes == q.lanes);
  return alike ? kSameThread : kSameWarp;
}

}  // namespace

Record* Pool::take(Word capacity) {
  if (auto& idle = idle_[first(capacity)]; !idle.empty()) {
    Record* const records = idle.back();
    idle.pop_back();
    return records;
  }
  return arena_.take<Record>(capacity);
}

void Pool::give(Record* records, Word capacity) { idle_[first(capacity)].push_back(records); }

void History::erase(ByteMask bytes, uint8_t of_kinds) {
  Record* kept = records;
  for (Record& record : *this) {
    if (of_kinds >> record.kind & 1) record.piece.bytes &= ~bytes;
    if (record.piece.bytes) *kept++ = record;
  }
  size = kept - records;
  crowded &= ~bytes;
  if (of_kinds == kAllKinds) touched &= ~bytes, written &= ~bytes;
}

void History::restart(Word block, Time since) {
  const Record* const last = has_copies ? end() : begin();
  touched = written = crowded = size = kinds = has_copies = has_overlaps = 0;
  for (const Record* record = records; record != last; ++record) {
    if (record->block != block || record->time < since) continue;
    note(*record, record->piece.bytes);
    records[size++] = *record;
  }
}

void History::make_room(Pool& pool, Thinning thinning) {
  if (size >= thinning.from && has_overlaps) {
    thin(thinning.crowd);
    if (size <= capacity / 2) return;
  }
  const Word wider = std::max(1, 2 * capacity);
  Record* const moved = pool.take(wider);
  std::copy(begin(), end(), moved);
  if (capacity) pool.give(records, capacity);
  records = moved, capacity = wider;
}

// Of each kind, a byte keeps its latest access, and the latest at each distance from that one. If
// only barriers order threads, a later access races with one of these if it races with any.
void History::thin(Distance crowd) {
  struct Latest {
    Record record;  // with the bytes of which it is the latest
    ByteMask accompanied[kSameGrid + 1];
  };
  static thread_local std::vector<Latest> all_latest;
  auto& latest = all_latest;
  latest.clear();
  ByteMask covered[kKinds] = {}, crowds[kKinds] = {};
  for (Record* record = end(); record-- != begin();) {
    if (record->kind == kWrite || record->time >= kInFlight) continue;  // no two share a byte
    const ByteMask bytes = record->piece.bytes, fresh = bytes & ~covered[record->kind];
    ByteMask needed = fresh, rest = bytes & ~fresh;
    for (auto other = latest.begin(); rest; ++other) {
      const ByteMask common = rest & other->record.piece.bytes;
      if (!common || other->record.kind != record->kind) continue;
      const Distance apart = distance(*record, other->record);
      needed |= common & ~other->accompanied[apart];
      other->accompanied[apart] |= common;
      if (apart == crowd && crowd != kSameThread) crowds[record->kind] |= common;
      rest &= ~common;
    }
    if (fresh) {
      latest.push_back({*record, {~ByteMask{0}}});
      latest.back().record.piece.bytes = fresh;
      covered[record->kind] |= fresh;
    }
    record->piece.bytes = needed;
  }
  crowd_kind = end()[-1].kind;
  erase(0);
  crowded = crowds[crowd_kind];
}

Histories::Entry& Histories::add(Address number) {
  if (2 * ++pages_ > entries_.size()) {
    for (Entry entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.page) locate(entry.number) = entry;
    }
  }
  return locate(number) = {number, arena_.take<History>(kPageBytes / kLineBytes)};
}

}  // namespace warplens::check
