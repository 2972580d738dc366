#include "checker.hpp"

#include "../worker.hpp"
#include "rivalry.hpp"

namespace warplens::check {
namespace {

// As in warplens/engine/lowering/access.py.
enum Ordering : Word { kAcquire = 3, kRelease = 4 };
constexpr Word kWidestWithinBlock = 1;  // a cluster is one block

constexpr Address kWordBytes = 4;
constexpr size_t kFewParts = 4;

bool is_shared(Address address) { return address - kSharedWindow < kWindowSize; }

}  // namespace

Checker::Checker(std::vector<Role> roles, std::vector<Exchange> exchanges, Written& written,
                 bool hands_over)
    : reports(roles),
      roles_(std::move(roles)),
      exchanges_(std::move(exchanges)),
      written_(written),
      global_thinning_{8, hands_over ? kSameThread : kSameGrid},
      shared_thinning_{32, hands_over ? kSameThread : kSameBlock},
      footprints_(roles_.size()) {}

void Checker::started(const ThreadBlock& block, Word shared_bytes) {
  auto& known = residents_[&block];
  if (!known) known = std::make_unique<Resident>(pool_, shared_bytes);
  known->order.start(block.number, block.warps.size());
  known->memory.start();
  known->copies.start(block.warps.size());
  known->attendance.start(block);
}

void Checker::access(const Warp& warp, const Access& access) {
  const Role& role = roles_[access.site];
  if (role.part == Part::None || access.space > Space::Shared) return;
  Resident& block = resident(warp.thread_block);
  const Mask lanes = access.shape.lanes;
  reports.begin_event();
  block.attendance.note_access(warp.index, lanes, access.site);
  Footprints& footprints = footprints_[access.site];
  const Footprint& footprint = footprints.of(access.shape, access.origin, role.pattern);
  if (UNLIKELY(access.is_part)) footprints.forget();

  const bool is_flag = role.kind >= kVolatileWrite && role.part == Part::Plain;
  if (UNLIKELY(is_flag) && (role.acquiring == Acquiring::AtOnce || !writes(Kind(role.kind)))) {
    use_flags(warp, block, access, false);
  }
  if (UNLIKELY(role.part == Part::Matrix)) block.order.meet_all(warp.index);
  if (UNLIKELY(footprint.may_overlap && role.kind == kWrite && access.values)) {
    examine_lanes(warp, access, reports);
  }
  const Address first_line = access.origin & -kLineBytes;
  if (UNLIKELY(!role.pattern)) {
    // It may still be a flag.
  } else if (access.space == Space::Shared) {
    examine<true>(warp, block, access.site, footprint.parts, first_line, access.values);
  } else {
    examine<false>(warp, block, access.site, footprint.parts, first_line, access.values);
  }
  if (UNLIKELY(is_flag && writes(Kind(role.kind)))) use_flags(warp, block, access, true);
  if (UNLIKELY(role.part == Part::Matrix)) block.order.meet_all(warp.index);
  if (UNLIKELY(role.part >= Part::Init)) operate_barriers(warp, block, access, role.part);
}

void Checker::range(const Warp& warp, int lane, Word site, Space space, Address address,
                    Word size) {
  if (roles_[site].part == Part::None) return;
  std::vector<Footprint::Part> parts;
  for_each_line(address, address + size, [&](Address line, ByteMask bytes) {
    parts.push_back({line, {bytes, only(lane), int16_t(first_byte(bytes)), 0}});
  });
  reports.begin_event();
  if (space == Space::Shared) {
    examine<true>(warp, resident(warp.thread_block), site, parts, 0, nullptr);
  } else {
    examine<false>(warp, resident(warp.thread_block), site, parts, 0, nullptr);
  }
}

// All pieces are compared before any is recorded, as `examine_lanes` compares them with each other.
template <bool kIsShared>
void Checker::examine(const Warp& warp, Resident& block, Word site,
                      const std::vector<Footprint::Part>& parts, Address first_line,
                      const Values* values) {
  const Role& role = roles_[site];
  const bool is_narrow_enough = kIsShared && role.kind >= kNarrowRead;
  const Kind kind = Kind(role.kind - (is_narrow_enough ? kNarrowRead - kAtomicRead : 0));
  Record record{{}, uint8_t(warp.index), block.order.now, block.order.block, site, kind, 0};

  if (UNLIKELY(found_.size() < parts.size())) found_.resize(parts.size());
  History** const histories = found_.data();
  for (size_t index = 0; index < parts.size(); ++index) {
    const Address line = first_line + parts[index].line;
    histories[index] = kIsShared ? &block.memory.at(line).history : &histories_.at(line);
    if (!kIsShared) __builtin_prefetch(histories[index]);
  }
  if (!kIsShared && UNLIKELY(parts.size() > kFewParts)) {  // so that their cache misses overlap
    for (size_t index = 0; index < parts.size(); ++index)
      __builtin_prefetch(histories[index]->end());
  }

  History** next = histories;
  for (const auto& [offset, piece] : parts) {
    const Address line = first_line + offset;
    if (role.used | role.copied) {
      const ByteMask missing = kIsShared ? piece.bytes & ~block.memory.at(line).initialised
                                         : written_.missing(line, piece.bytes);
      if (UNLIKELY(missing)) record.piece = piece, report_unwritten(block, record, line, missing);
    }
    History& history = **next++;
    if (history.may_conflict(kind, piece.bytes)) {
      record.piece = piece;
      Rivalry(warp, block.order, roles_, reports, record, line, values).examine(history);
      if (kind == kWrite) history.erase(piece.bytes);
    }
    // What follows a read of a flag follows the writes that it saw, so they need no record.
    // Nor is a flag volatile data.
    if (UNLIKELY(role.acquiring != Acquiring::Never) && history.written & piece.bytes) {
      history.erase(piece.bytes, kFlagKinds);
    }
  }

  const bool is_copy = role.part == Part::Copy || role.part == Part::BulkCopy;
  if (UNLIKELY(is_copy)) record.time = block.order.tick() | kInFlight;
  next = histories;
  for (const auto& [offset, piece] : parts) {
    const Address line = first_line + offset;
    if (writes(kind) && kIsShared) block.memory.at(line).initialised |= piece.bytes;
    if (writes(kind) && !kIsShared) written_.mark(line, piece.bytes);
    History& history = **next++;
    if (UNLIKELY(is_copy)) {
      const Pipe bulk = writes(kind) ? kBulkWrites : kBulkReads;
      block.copies.issue(warp.index, role.part == Part::Copy ? kSmallCopies : bulk, line,
                         piece.lanes, block.order.now);
    } else if (history.has_enough(kind, piece.bytes)) {
      continue;
    }
    history.add(record, piece, pool_, kIsShared ? shared_thinning_ : global_thinning_);
  }
}

void Checker::report_unwritten(Resident& block, const Record& record, Address line,
                               ByteMask missing) {
  const Role& role = roles_[record.site];
  for (int lane : Each{record.piece.lanes}) {
    const Word offset = record.piece.offset(lane);
    const Address address = line + offset;
    for (int element : Each{role.used | role.copied}) {
      const Word begin = offset + element * role.element_bytes;
      if (byte_range(begin, begin + role.element_bytes) & ~missing) continue;
      const bool may_be_padding =
          !(role.used & only(element)) &&
          is_partly_written(block, address + role.around_begin, address + role.around_end);
      if (may_be_padding) continue;
      const Party reader{record.site, record.block, Word(record.warp * kLanes + lane)};
      reports.add(Hazard::Unwritten, reader, reader, line + begin, only(lane));
      break;
    }
  }
}

bool Checker::is_partly_written(Resident& block, Address begin, Address end) {
  bool found = false;
  for_each_line(begin, end, [&](Address line, ByteMask bytes) {
    if (!is_shared(end)) {
      found |= written_.missing(line, bytes) != bytes;
    } else if (block.memory.holds(line)) {
      found |= bool(block.memory.at(line).initialised & bytes);
    }
  });
  return found;
}

// An access comes after what it acquires, and is part of what it releases. An update then acquires
// again, so that its lanes hear of each other.
void Checker::use_flags(const Warp& warp, Resident& block, const Access& access, bool has_written) {
  const Role& role = roles_[access.site];
  Order& order = block.order;
  if (!role.releases && !order.has_views() && flags_.empty()) return;
  const Shape& shape = access.shape;
  words_.clear();
  for (int lane : Each{shape.lanes}) {
    const Address word = (access.origin + shape.offsets[lane]) / kWordBytes;
    if (words_.empty() || words_.back() != word) words_.push_back(word);
  }
  Flags* const wide = access.space == Space::Global && role.kind < kNarrowRead ? &flags_ : nullptr;
  if (has_written) order.hand_over(warp.index, shape.lanes, words_, role.releases, wide);
  if (role.acquiring != Acquiring::Never) {
    order.take_over(warp.index, shape.lanes, words_, role.acquiring, wide);
  }
}

void Checker::operate_barriers(const Warp& warp, Resident& block, const Access& access, Part part) {
  const Shape& shape = access.shape;
  for (Mask rest = shape.lanes; rest;) {
    const int64_t offset = shape.offsets[first(rest)];
    Mask alike = 0;
    for (int lane : Each{rest}) alike |= Mask(shape.offsets[lane] == offset) << lane;
    rest &= ~alike;
    const Address address = access.origin + offset;
    if (!is_shared(address)) continue;
    const auto* const state =
        reinterpret_cast<const uint64_t*>(address + warp.bias[Word(Space::Shared)]);
    block.copies.operate(warp.index, alike, part, address, *state);
  }
}

void Checker::fence(const Warp& warp, Mask lanes, Word ordering, Word scope) {
  resident(warp.thread_block)
      .order.fence(warp.index, lanes, scope <= kWidestWithinBlock ? kBlock : kDevice,
                   ordering != kRelease, ordering != kAcquire);
}

void Checker::barrier(const Warp& warp, const Arrival& arrival) {
  if (arrival.is_injected) return;
  Resident& block = resident(warp.thread_block);
  reports.begin_event();
  block.has_arrivals |= only(arrival.barrier);
  if (!arrival.waits) block.order.arrive(warp.index, arrival.barrier);
  if (!arrival.threads) block.attendance.arrive(warp, arrival, reports);
}

void Checker::opened(const ThreadBlock& thread_block, Word barrier, Mask waiting_warps) {
  Resident& block = resident(&thread_block);
  if (!(block.has_arrivals & only(barrier))) return;  // it was a probe's
  block.has_arrivals &= ~only(barrier);
  block.order.open(barrier, waiting_warps, Word(count(waiting_warps)) == thread_block.live_warps);
  block.attendance.open(thread_block, barrier, reports);
}

void Checker::collective(const Warp& warp, const Meeting& meeting) {
  const Block& code = warp.worker->program.blocks[meeting.block];
  if (code.is_injected) return;
  Resident& block = resident(warp.thread_block);
  reports.begin_event();
  for (Mask rest = meeting.lanes; rest;) {
    const Mask members = meeting.operand(code.operand, first(rest));
    Mask alike = rest;
    if (!(code.operand & kUniform)) {
      for (int lane : Each{rest})
        alike ^= Mask(meeting.operand(code.operand, lane) != members) << lane;
    }
    rest &= ~alike;
    block.attendance.meet(warp, meeting, alike, members, exchanges_[meeting.block], reports);
    if (warp.live & ~members) {
      if (count(members) > 1) block.order.meet(warp.index, members);
    } else {
      block.order.meet_all(warp.index);
    }
  }
}

void Checker::grouped(const Warp& warp, Mask lanes, const Grouping& grouping) {
  Copies& copies = resident(warp.thread_block).copies;
  const Pipe pipe = grouping.is_bulk ? kBulkReads : kSmallCopies;
  if (grouping.commits) copies.commit(warp.index, lanes, pipe);
  if (grouping.left != kNone) copies.wait(warp.index, lanes, pipe, grouping.left);
}

void Checker::forget(Address address, uint64_t size) {
  for_each_line(address, address + size, [&](Address line, ByteMask bytes) {
    if (History* history = histories_.find(line)) history->erase(bytes);
  });
}

}  // namespace warplens::check
