"""How often warps execute each opcode."""

from warplens import probe

opcodes = probe.Counter("opcodes", by="site")


@probe.segment_entry
def count(at: probe.Site) -> None:
    alike: dict[str, list[probe.Instruction]] = {i.opcode: [] for i in at.segment}
    for instruction in at.segment:
        alike[instruction.opcode].append(instruction)
    if at.is_leader:
        for opcode, instructions in alike.items():
            opcodes.add(1, label=opcode, each=instructions)
