"""The share of branches at which a warp's lanes part."""

from warplens import probe

branches = probe.Counter("branches", by="site")
divergent = probe.Counter("divergent_branches", by="site")
probe.Ratio("branch_divergence", divergent, branches)


@probe.before(kind="branch")
def count(at: probe.Site) -> None:
    branch = at.instruction
    choice = at.read(branch.operands[0]) if branch.name == "brx" else 0
    goes_to = branch.targets[choice] if at.guard else branch.pc + 1
    can_part = branch.is_guarded or branch.name == "brx"
    parts = can_part and at.match(goes_to) != at.lanes
    if at.is_leader:
        branches.add(1)
        divergent.add(parts)
