"""Instructions that warps and threads execute, whatever their guards."""

from warplens import probe

warps = probe.Counter("warp_instructions", by="site")
threads = probe.Counter("thread_instructions", by="site")


@probe.segment_entry
def count(at: probe.Site) -> None:
    if at.is_leader:
        warps.add(1, each=at.segment)
    threads.add(1, each=at.segment)
