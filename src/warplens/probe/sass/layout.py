"""Machine code has no variables for probes, so their context is global memory."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import cast

from warplens.probe import core
from warplens.probe.core import Code, Mistake, Type, Value, layout
from warplens.probe.core.arithmetic import convert
from warplens.probe.sass.body import Body
from warplens.probe.sass.inspection import Instruction


class Layout(layout.Layout):
    most_inlined = 1 << 62  # sites share their bodies
    uses_barrier = False

    @cached_property
    def spare_shared_bytes(self) -> int:
        return 0

    def barrier(self, kernel: core.Kernel) -> int:
        """As with PTX, it is that of `__syncthreads()`."""
        for each in cast(list[Instruction], kernel.instructions):
            operands = each.machine.operands
            is_counted = len([text for text in operands if "P" not in text]) > 1
            if each.name == "bar" and each.machine.mnemonic == "BAR" and is_counted:
                raise Mistake("the kernel gives a barrier a thread count, so a probe cannot wait")
        self.uses_barrier = True
        return 0

    def nowhere(self, code: Code) -> Value:
        """A body adds to no table while it has no context."""
        return convert(code, 0, "u64")

    def word(self, code: Code, key: Hashable, type_: Type = "u64") -> Value:
        def load() -> Value:
            assert isinstance(code, Body)
            index, word = self.context.setdefault(key, len(self.context)), code.variable(type_)
            code.store(word, convert(code, 0, type_))
            place = code.address(code.context, layout.WORD * index)
            with code.when(code.has_context):
                code.emit("ld.global.nc.b64", word.register, place)
            return code.load(word)

        return code.once(("context", key), load)
