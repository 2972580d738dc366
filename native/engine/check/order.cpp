#include "order.hpp"

namespace warplens::check {

Knowledge& Knowledge::operator|=(const Knowledge& other) {
  seen |= other.seen;
  glimpsed |= other.glimpsed;
  for (Scope scope : {kBlock, kDevice}) {
    fenced[scope] |= other.fenced[scope];
    awaiting[scope] |= other.awaiting[scope];
  }
  return *this;
}

bool Knowledge::operator==(const Knowledge& other) const {
  return seen == other.seen && glimpsed == other.glimpsed &&
         std::equal(fenced, fenced + 2, other.fenced) &&
         std::equal(awaiting, awaiting + 2, other.awaiting);
}

void Order::start(Word number, Word warp_count) {
  block = number;
  settled = tick();
  if (!has_views_ && !warps.empty()) return;
  warps.resize(warp_count);
  for (OfWarp& warp : warps) warp.groups.assign(1, {kAllLanes, {}});
  flags_ = {};
  std::fill_n(arrived_, kBarriers, Knowledge{});
  has_views_ = false;
}

template <class Change>
void Order::update(Word warp, Mask lanes, Change change) {
  has_views_ = true;
  std::vector<Group>& groups = warps[warp].groups;
  for (size_t i = 0, before = groups.size(); i < before; ++i) {
    if (!(groups[i].lanes & lanes)) continue;
    if (const Mask others = groups[i].lanes & ~lanes) {
      groups.push_back({others, groups[i].knows});
      groups[i].lanes &= lanes;
    }
    change(groups[i].knows);
  }
  auto end = groups.begin();
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    auto twin = std::find_if(groups.begin(), end,
                             [&](Group& other) { return other.knows == group->knows; });
    if (twin != end) {
      twin->lanes |= group->lanes;
    } else {
      std::iter_swap(end++, group);
    }
  }
  groups.erase(end, groups.end());
}

Knowledge Order::pooled(Word warp, Mask lanes) const {
  Knowledge all;
  for (const Group& group : warps[warp].groups) {
    if (group.lanes & lanes) all |= group.knows;
  }
  return all;
}

View Order::own(Word warp, Mask lanes, Time before) const {
  return {block, settled, {{warp, kAllLanes, warps[warp].settled}, {warp, lanes, before}}};
}

View Order::past(Word warp, Mask lanes) {
  View view = own(warp, lanes, tick());
  for (const Group& group : warps[warp].groups) {
    if (group.lanes & lanes) view |= group.knows.seen;
  }
  return view;
}

void Order::learn(Word warp, Mask lanes, const View& view) {
  if (view) update(warp, lanes, [&](Knowledge& knows) { knows.seen |= view; });
}

void Order::meet(Word warp, Mask lanes) {
  Knowledge all = pooled(warp, lanes);
  all.seen |= own(warp, lanes, tick());
  update(warp, lanes, [&](Knowledge& knows) { knows = all; });
}

void Order::meet_all(Word warp) {
  warps[warp].settled = tick();
  if (warps[warp].groups.size() > 1) warps[warp].groups = {{kAllLanes, pooled(warp, kAllLanes)}};
}

void Order::arrive(Word warp, Word barrier) {
  has_views_ = true;
  arrived_[barrier] |= pooled(warp, kAllLanes);
  arrived_[barrier].seen |= own(warp, kAllLanes, tick());
}

void Order::open(Word barrier, Mask waiting_warps, bool all_wait) {
  if (all_wait) {
    settled = tick();
    if (!has_views_) return;
    for (Word warp = 0; warp < warps.size(); ++warp) arrived_[barrier] |= pooled(warp, kAllLanes);
  } else {
    for (int warp : Each{waiting_warps}) arrive(warp, barrier);
  }
  Knowledge all = std::exchange(arrived_[barrier], {});
  all.seen |= std::exchange(all.glimpsed, {});
  for (int warp : Each{waiting_warps}) warps[warp].groups.assign(1, {kAllLanes, all});
}

void Order::fence(Word warp, Mask lanes, Scope scope, bool acquires, bool releases) {
  const auto& groups = warps[warp].groups;
  const bool awaits = std::any_of(groups.begin(), groups.end(), [&](const Group& group) {
    return group.lanes & lanes && (group.knows.awaiting[kBlock] || group.knows.awaiting[kDevice]);
  });
  if (acquires && awaits) {
    update(warp, lanes, [&](Knowledge& knows) {
      for (int within = kBlock; within <= scope; ++within) {
        knows.seen |= std::exchange(knows.awaiting[within], {});
      }
      if (scope == kDevice) knows.glimpsed = {};
    });
  }
  if (!releases) return;
  const View view = past(warp, lanes);
  update(warp, lanes, [&](Knowledge& knows) { std::fill_n(knows.fenced, scope + 1, view); });
}

void Order::hand_over(Word warp, Mask lanes, const std::vector<Address>& words, bool releases,
                      Flags* device_flags) {
  View views[2];
  if (releases) {
    has_views_ = true;
    views[kBlock] = views[kDevice] = past(warp, lanes);
  } else {
    for (const Group& group : warps[warp].groups) {
      if (!(group.lanes & lanes)) continue;
      for (Scope scope : {kBlock, kDevice}) views[scope] |= group.knows.fenced[scope];
    }
  }
  for (Address word : words) {
    if (views[kBlock]) flags_[word] |= views[kBlock];
    if (views[kDevice] && device_flags) (*device_flags)[word] |= views[kDevice];
  }
}

void Order::take_over(Word warp, Mask lanes, const std::vector<Address>& words, Acquiring acquiring,
                      const Flags* device_flags) {
  View views[2];
  const Flags* const tables[] = {&flags_, device_flags};
  for (Scope scope : {kBlock, kDevice}) {
    if (!tables[scope] || tables[scope]->empty()) continue;
    for (Address word : words) {
      if (auto flag = tables[scope]->find(word); flag != tables[scope]->end()) {
        views[scope] |= flag->second;
      }
    }
  }
  if (!views[kBlock] && !views[kDevice]) return;
  update(warp, lanes, [&](Knowledge& knows) {
    for (Scope scope : {kBlock, kDevice}) {
      (acquiring == Acquiring::AtOnce ? knows.seen : knows.awaiting[scope]) |= views[scope];
      if (acquiring == Acquiring::Loosely) knows.glimpsed |= views[scope];
    }
  });
}

}  // namespace warplens::check
