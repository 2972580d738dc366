// An observer that keeps every event, for small launches.
#pragma once

#include <mutex>
#include <string>

#include "worker.hpp"

namespace warplens {

class EventLog : public Observer {
 public:
  struct Event {
    std::string kind;
    WarpId warp;
    Mask lanes;
    std::vector<uint64_t> details;
  };
  std::vector<Event> events;

  void block(const Warp& warp, Mask lanes, Word block) override {
    add({"block", warp.id(), lanes, {block}});
  }
  void access(const Warp& warp, const Access& access) override {
    const Site& site = warp.worker->program.sites[access.site];
    Event event{"access",
                warp.id(),
                access.shape.lanes,
                {site.pc, Word(access.space), site.size, site.ordering, site.scope}};
    for (int lane : Each{event.lanes}) {
      event.details.push_back(access.origin + access.shape.offsets[lane]);
    }
    add(std::move(event));
  }
  void fence(const Warp& warp, Mask lanes, Word ordering, Word scope) override {
    add({"fence", warp.id(), lanes, {ordering, scope}});
  }
  void barrier(const Warp& warp, const Arrival& arrival) override {
    add({"barrier", warp.id(), warp.live, {arrival.barrier}});
  }
  void collective(const Warp& warp, const Meeting& meeting) override {
    add({"collective", warp.id(), meeting.lanes, {}});
  }
  void allocation(Address address, uint64_t size, bool freed) override {
    add({freed ? "free" : "allocation", {}, 0, {address, size}});
  }
  void copy(Address target, Address source, uint64_t size) override {
    add({"copy", {}, 0, {target, source, size}});
  }

 private:
  void add(Event event) {
    std::lock_guard lock(mutex_);
    events.push_back(std::move(event));
  }
  std::mutex mutex_;
};

}  // namespace warplens
