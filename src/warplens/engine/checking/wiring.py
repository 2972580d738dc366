"""A function's blocks, and the instructions that read and write each of its registers."""

from collections import defaultdict

from warplens import ptx


class Wiring:
    def __init__(self, function: ptx.Function) -> None:
        self.function = function
        self.blocks = ptx.ControlFlow(function).blocks
        self.block_of = {each: block for block in self.blocks for each in block.instructions}
        self.readers: defaultdict[str, list[ptx.Instruction]] = defaultdict(list)
        self.writers: defaultdict[str, list[ptx.Instruction]] = defaultdict(list)
        for instruction in self.block_of:
            if not instruction.injected:
                for name in ptx.registers_read(instruction):
                    self.readers[name].append(instruction)
                for name in ptx.registers_written(instruction):
                    self.writers[name].append(instruction)
