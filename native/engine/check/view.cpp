#include "view.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace warplens::check {

using Tree = Counted<Node>;

namespace {

bool precedes(const Fact& a, const Fact& b) {
  return a.strand != b.strand ? a.strand < b.strand : a.before > b.before;
}

// Takes from sorted facts what others imply.
void simplify(std::vector<Fact>& facts, Time settled) {
  size_t kept = 0;
  Mask told = 0;
  for (Fact fact : facts) {
    if (fact.before <= settled) continue;
    const bool continues = kept && facts[kept - 1].strand == fact.strand;
    if (!continues) told = 0;
    fact.lanes &= ~told;
    told |= fact.lanes;
    if (continues && facts[kept - 1].before == fact.before) {
      facts[kept - 1].lanes |= fact.lanes;
    } else if (fact.lanes) {
      facts[kept++] = fact;
    }
  }
  facts.resize(kept);
}

// Of two equal trees, all views take the same one. They then come to share their nodes, which a
// join skips.
const Tree* choose(const Tree& a, bool a_will_do, const Tree& b, bool b_will_do) {
  if (a_will_do && b_will_do) return std::less<>()(a.get(), b.get()) ? &a : &b;
  return a_will_do ? &a : b_will_do ? &b : nullptr;
}

Tree leaf(Word block, Time settled, std::vector<Fact> facts) {
  return Tree(Node{block, 0, {}, settled, std::move(facts)});
}

Tree join_leaves(const Tree& a, const Tree& b) {
  const Time settled = std::max(a->settled, b->settled);
  static thread_local std::vector<Fact> scratch;
  auto& facts = scratch;
  facts.resize(a->facts.size() + b->facts.size());
  std::merge(a->facts.begin(), a->facts.end(), b->facts.begin(), b->facts.end(), facts.begin(),
             precedes);
  simplify(facts, settled);
  auto will_do = [&](const Tree& old) { return old->settled == settled && old->facts == facts; };
  if (const Tree* old = choose(a, will_do(a), b, will_do(b))) return *old;
  return leaf(a->prefix, settled, facts);
}

Tree branch(Word prefix, Word bit, Tree low, Tree high) {
  return Tree(Node{prefix, bit, {std::move(low), std::move(high)}, 0, {}});
}

Tree join(const Tree& a, const Tree& b) {
  if (a == b || !a) return b;
  if (!b) return a;
  if (a->bit == b->bit && a->prefix == b->prefix) {
    if (!a->bit) return join_leaves(a, b);
    Tree low = join(a->children[0], b->children[0]), high = join(a->children[1], b->children[1]);
    auto will_do = [&](const Tree& old) {
      return old->children[0] == low && old->children[1] == high;
    };
    if (const Tree* old = choose(a, will_do(a), b, will_do(b))) return *old;
    return branch(a->prefix, a->bit, std::move(low), std::move(high));
  }

  const bool a_is_above = a->bit > b->bit;
  const Tree &above = a_is_above ? a : b, &below = a_is_above ? b : a;
  if (above->bit > below->bit && above->covers(below->prefix)) {
    const bool side = below->prefix & above->bit;
    const Tree &old = above->children[side], &other = above->children[!side];
    Tree changed = a_is_above ? join(old, below) : join(below, old);
    if (changed == old) return above;
    return branch(above->prefix, above->bit, side ? other : changed, side ? changed : other);
  }
  const Word bit = Word{1} << (31 - __builtin_clz(a->prefix ^ b->prefix));
  const bool a_is_high = a->prefix & bit;
  return branch(a->prefix & -bit & ~bit, bit, a_is_high ? b : a, a_is_high ? a : b);
}

Mask lanes_in(const Node* node, Word block, Strand strand, Time time) {
  while (node && node->bit) node = node->children[bool(block & node->bit)].get();
  if (!node || node->prefix != block) return 0;
  if (time < node->settled) return kAllLanes;
  Mask lanes = 0;
  auto fact =
      std::lower_bound(node->facts.begin(), node->facts.end(), Fact{strand, 0, ~Time{0}}, precedes);
  for (; fact != node->facts.end() && fact->strand == strand && time < fact->before; ++fact) {
    lanes |= fact->lanes;
  }
  return lanes;
}

}  // namespace

View::View(Word block, Time settled, std::vector<Fact> facts) {
  std::sort(facts.begin(), facts.end(), precedes);
  simplify(facts, settled);
  newest_ = leaf(block, settled, std::move(facts));
}

View& View::operator|=(const View& other) {
  if (!other || other == *this) return *this;
  if (!newest_) return *this = other;
  if (other.rest_ && other.rest_ != rest_) rest_ = join(rest_, other.rest_);
  if (newest_->prefix == other.newest_->prefix) {
    newest_ = join(newest_, other.newest_);
  } else if (newest_->prefix < other.newest_->prefix) {
    rest_ = join(std::exchange(newest_, other.newest_), rest_);
  } else {
    rest_ = join(other.newest_, rest_);
  }
  return *this;
}

Mask View::lanes(Word block, Strand strand, Time time) const {
  return lanes_in(newest_.get(), block, strand, time) | lanes_in(rest_.get(), block, strand, time);
}

}  // namespace warplens::check
