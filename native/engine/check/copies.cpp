#include "copies.hpp"

#include "shared.hpp"

namespace warplens::check {
namespace {

constexpr Word kTrackers = 255;
constexpr Thinning kNever{~Word{0}, kSameThread};

// The layout is that of warplens/engine/semantics/mbarrier.py.
Word expected_arrivals(uint64_t state) { return state >> 21 & ((1 << 20) - 1); }

// The part of a copy's record that some lanes made. Each takes up to 16 bytes, side by side.
ByteMask bytes_of(const Piece& piece, Mask lanes) {
  return piece.of_lanes(lanes, (1 << std::min(16, std::abs(piece.stride))) - 1);
}

}  // namespace

void Copies::start(Word warp_count) {
  for (Queue& queue : queues_) queue.flights.clear(), queue.commits.clear();
  warp_count_ = warp_count;
  if (!barriers_.empty()) barriers_.clear();
  trackers_ = 0;
}

Copies::Queue& Copies::queue(Word warp, Pipe pipe) {
  queues_.resize(kPipes * warp_count_);  // which most kernels never need
  return queues_[kPipes * warp + pipe];
}

void Copies::issue(Word warp, Pipe pipe, Address line, Mask lanes, Time ticket) {
  queue(warp, pipe).flights.push_back({line, ticket, warp, lanes});
}

void Copies::commit(Word warp, Mask lanes, Pipe pipe) {
  queue(warp, pipe).commits.push_back({order_.tick(), lanes});
}

// Each lane counts its own groups.
void Copies::wait(Word warp, Mask lanes, Pipe pipe, Word groups_left) {
  Queue& own = queue(warp, pipe);
  while (lanes) {
    const Mask leader = only(first(lanes));
    Mask alike = lanes;
    auto commit = own.commits.rbegin();
    for (Word left = groups_left; commit != own.commits.rend(); ++commit) {
      alike &= commit->lanes & leader ? commit->lanes : ~commit->lanes;
      if (commit->lanes & leader && !left--) break;
    }
    if (commit != own.commits.rend()) land(take(own, alike, commit->time), 0);
    for (; commit != own.commits.rend(); ++commit) commit->lanes &= ~alike;
    lanes &= ~alike;
  }
  while (!own.commits.empty() && !own.commits.front().lanes) own.commits.pop_front();
}

void Copies::operate(Word warp, Mask lanes, Part part, Address address, uint64_t state) {
  if (part == Part::Init || !barriers_.count(address)) {
    barriers_[address] = {trackers_++ % kTrackers + 1, 0, {}, {}, {}, {}};
    if (part == Part::Init) return;
  }
  Barrier& barrier = barriers_[address];
  if (std::exchange(barrier.parity, state & 1) != int(state & 1)) {
    barrier.completed |= std::exchange(barrier.arrived, {});
    barrier.due.insert(barrier.due.end(), barrier.tracked.begin(), barrier.tracked.end());
    barrier.tracked.clear();
  }

  if (part == Part::Wait) {
    if (!barrier.due.empty()) {
      land(std::exchange(barrier.due, {}), barrier.tracker);
      barrier.completed |=
          {order_.block, 0, {{kLanes + barrier.tracker, kAllLanes, order_.tick()}}};
    }
    return order_.learn(warp, lanes, barrier.completed);
  }
  if (part != Part::Arrive) {
    const Pipe pipe = part == Part::TrackBulk ? kBulkWrites : kSmallCopies;
    for (Flight flight : take(queue(warp, pipe), lanes, kInFlight)) {
      barrier.tracked.push_back(flight);
    }
  }
  if (part == Part::Arrive || part == Part::TrackAndArrive) {
    barrier.arrived |= order_.past(warp, lanes);
    if (Word(count(lanes)) > expected_arrivals(state)) barrier.parity = -1;
  }
}

std::vector<Copies::Flight> Copies::take(Queue& queue, Mask lanes, Time until) {
  std::vector<Flight> taken;
  size_t kept = 0;
  for (Flight flight : queue.flights) {
    if (flight.lanes & lanes && flight.ticket < until) {
      taken.push_back({flight.line, flight.ticket, flight.warp, flight.lanes & lanes});
      flight.lanes &= ~lanes;
    }
    if (flight.lanes) queue.flights[kept++] = flight;
  }
  queue.flights.resize(kept);
  return taken;
}

void Copies::land(const std::vector<Flight>& flights, Word tracker) {
  for (const Flight& flight : flights) {
    History& history = memory_.at(flight.line).history;
    for (Word index = 0, size = history.size; index < size; ++index) {
      Record& record = history.records[index];
      const bool is_it = record.time == (flight.ticket | kInFlight) && record.warp == flight.warp;
      if (!is_it || !(record.piece.lanes & flight.lanes)) continue;
      Record rest = record;
      rest.piece.lanes &= ~flight.lanes;
      record.time = order_.now, record.tracker = tracker;
      if (!rest.piece.lanes) continue;
      rest.piece.bytes = bytes_of(record.piece, rest.piece.lanes);
      record.piece.bytes = bytes_of(record.piece, flight.lanes);
      record.piece.lanes &= flight.lanes;
      history.add(rest, rest.piece, memory_.pool, kNever);
    }
  }
}

}  // namespace warplens::check
