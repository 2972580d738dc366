"""Whose code an instruction is. Libraries do things on purpose that would be a user's mistakes."""

import re

from warplens import ptx

_ALGORITHMS = re.compile(r"(?:^|/)(?:cub|thrust)/|^_ZN(?:3cub|6thrust)").search
_NUMBA_TAG = re.compile(r"B\d+v\d+B\d").search
_LEFT_BY_HEADERS = re.compile(r"_ZN\d+_INTERNAL_.*(?:3cub|6thrust)").match


class Authors:
    def __init__(self, module: ptx.Module, kernel: str) -> None:
        entry = module.functions[kernel]
        files = {
            item.positions[-1].file
            for item in entry.body
            if isinstance(item, ptx.Instruction) and item.positions
        }
        # Of the compilers that give lines of Python, only Triton's fixes the size of a block.
        is_python = any(file.endswith(".py") for file in files)
        self.is_triton: bool = is_python and "reqntid" in entry.directives
        self.is_numba: bool = bool(_NUMBA_TAG(kernel))
        self.is_algorithm: bool = bool(_ALGORITHMS(kernel))
        """Whether the kernel is one of Thrust's or CUB's own."""
        self._may_have_cub = any(map(_LEFT_BY_HEADERS, module.variables))
        self._is_libraries = bool(files) and all(map(ptx.is_library, files))

    def reads_whole_tiles(self, instruction: ptx.Instruction) -> bool:
        """A library does so in its own shared memory, and drops what lies past the last item."""
        if self.is_triton or self.in_algorithm(instruction):
            return True
        if not instruction.positions:  # nothing tells CUB's loads from the program's
            return self._may_have_cub and instruction.opcode.startswith("ld.")
        return self._is_libraries and all(ptx.is_library(p.file) for p in instruction.positions)

    def in_algorithm(self, instruction: ptx.Instruction) -> bool:
        files = [position.file for position in instruction.positions]
        if not files:
            return self.is_algorithm
        return ptx.is_library(files[0]) and any(map(_ALGORITHMS, files))
