"""The share of lanes that are active, over all instructions that warps execute."""

from warplens import probe

active = probe.Counter("thread_instructions", by="site")
slots = probe.Counter("lane_slots", by="site")
probe.Ratio("activity_factor", active, slots)


@probe.segment_entry
def count(at: probe.Site) -> None:
    if at.is_leader:
        slots.add(32, each=at.segment)
    active.add(1, each=at.segment)
