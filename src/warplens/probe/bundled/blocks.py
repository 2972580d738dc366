"""How often warps and threads enter each basic block."""

from warplens import probe

warps = probe.Counter("warp_entries", by="site")
threads = probe.Counter("thread_entries", by="site")


@probe.block_entry
def count(at: probe.Site) -> None:
    if at.is_leader:
        warps.add(1)
    threads.add(1)
