// What a launch leaves behind. Each worker keeps its own, and they are added up at the end.
#pragma once

#include <map>
#include <unordered_map>

#include "observer.hpp"
#include "program.hpp"
#include "shape.hpp"

namespace warplens {

// The order is that of BLOCK_COUNTERS.
struct BlockCounts {
  uint64_t executions, lanes, divergences, idle_lanes;
};

// The order is that of ACCESS_COUNTERS.
struct AccessCounts {
  uint64_t requests, bytes, units, ideal_units, merged_units, merged_ideal_units;

  void add(Cost cost, uint64_t times) {
    requests += times;
    bytes += times * cost.bytes;
    units += times * cost.units;
    ideal_units += times * cost.ideal_units;
    merged_units += times * cost.merged_units;
    merged_ideal_units += times * cost.merged_ideal_units;
  }
};

struct Traffic {
  uint64_t bytes_read, bytes_written, sectors;

  void add(Cost cost, uint64_t times, Direction direction) {
    if (direction != Direction::Store) bytes_read += times * cost.bytes;
    if (direction != Direction::Load) bytes_written += times * cost.bytes;
    sectors += times * cost.units;
  }
};

// The most wasteful request seen at a site, or the first if none wastes anything.
struct Example {
  int waste;
  Space space;
  Mask lanes;
  Addresses addresses;
};

enum class Trouble {
  Invalid,
  ReadOnly,
  Misaligned,
  BadTexture,           // `value` is the handle
  MisalignedInSurface,  // `value` is the byte within a row
  OutsideSurface,       // `value` packs the extent, the axis and the coordinate
  StackOverflow,
  BadTarget,
  BadBarrier,
  Stopped,
  Spin,  // on shared memory that nothing changes; `place` is a site
  Deadlock,
  LanesMissing,  // from an instruction for the whole warp; `place` is its pc
};

struct Fault {
  Trouble trouble;
  Word place;  // a site for the first six kinds, else a block
  uint64_t thread_block;
  Word thread;
  uint64_t value;  // the address, target or barrier at fault; in a deadlock, what it waits for
  uint64_t count = 1;
};

// For any struct of counters.
template <class Counts>
void add_counts(Counts& sum, const Counts& more) {
  for (size_t i = 0; i < sizeof sum / sizeof(uint64_t); ++i) {
    reinterpret_cast<uint64_t*>(&sum)[i] += reinterpret_cast<const uint64_t*>(&more)[i];
  }
}

struct Tally {
  std::vector<BlockCounts> blocks;
  std::vector<std::array<AccessCounts, kCountedSpaces>> accesses;  // by site
  std::unordered_map<Address, Traffic> traffic;                    // by the region's start
  std::map<Word, Example> examples;                                // by site
  std::map<std::pair<Word, Trouble>, Fault> tolerated;
  uint64_t guarded_flops = 0;

  explicit Tally(const Program& program)
      : blocks(program.blocks.size()), accesses(program.sites.size()) {}

  void tolerate(const Fault& fault) {
    auto [entry, is_new] = tolerated.try_emplace({fault.place, fault.trouble}, fault);
    if (!is_new) entry->second.count += fault.count;
  }

  void add(const Tally& other) {
    for (size_t i = 0; i < blocks.size(); ++i) add_counts(blocks[i], other.blocks[i]);
    for (size_t i = 0; i < accesses.size(); ++i) add_counts(accesses[i], other.accesses[i]);
    for (auto& [region, more] : other.traffic) add_counts(traffic[region], more);
    for (auto& [site, example] : other.examples) {
      Example& kept = examples.try_emplace(site, example).first->second;
      if (example.waste > kept.waste) kept = example;
    }
    for (auto& entry : other.tolerated) tolerate(entry.second);
    guarded_flops += other.guarded_flops;
  }

  // By instruction, with the columns of ACCESS_COUNTERS. Local memory has no units.
  std::vector<uint64_t> access_rows(const Program& program) const {
    constexpr size_t kColumns = (2 * sizeof(AccessCounts)) / sizeof(uint64_t) + 2;
    std::vector<uint64_t> rows(program.rows * kColumns);
    for (size_t index = 0; index < accesses.size(); ++index) {
      const Site& site = program.sites[index];
      if (site.row == kNone) continue;
      auto by_space = accesses[index];
      const bool is_later_turn = index && site.continues(program.sites[index - 1]);
      for (AccessCounts& counts : by_space) {
        if (is_later_turn) counts.requests = 0;
        if (site.is_absorbed) counts.merged_units = counts.merged_ideal_units = 0;
      }
      const auto* const columns = reinterpret_cast<const uint64_t*>(by_space.data());
      for (size_t i = 0; i < kColumns; ++i) rows[site.row * kColumns + i] += columns[i];
    }
    return rows;
  }
};

}  // namespace warplens
