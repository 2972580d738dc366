"""The share of branches at which a warp's lanes part."""

from warplens import probe

branches = probe.Counter("branches", by="site")
divergent = probe.Counter("divergent_branches", by="site")
probe.Ratio("branch_divergence", divergent, branches)


def parts(at: probe.Site) -> bool:
    branch = at.instruction
    if branch.name == "brx":
        choice = at.read(branch.operands[0])  # machine code has an offset, and PTX an index
        target = choice if at.kernel.level == "sass" else branch.targets[choice]
        stays = -1 if at.kernel.level == "sass" else branch.pc + 1
        return at.match(target if at.guard else stays) != at.lanes
    can_part = branch.is_guarded and branch.targets[0] != branch.pc + 1
    return can_part and at.ballot(at.guard) not in (0, at.lanes)


@probe.before(kind="branch")
def count(at: probe.Site) -> None:
    has_parted = parts(at)
    if at.is_leader:
        branches.add(1)
        divergent.add(has_parted)
