"""Checks each kernel with the functions that it calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from warplens.sass.checker import attributes
from warplens.sass.checker.faults import Broken, Change, Fault
from warplens.sass.checker.listing import Listing
from warplens.sass.checker.original import Kernel
from warplens.sass.checker.sections import Section
from warplens.sass.tools import nvdisasm

_ENCODINGS = "--print-instruction-encoding"


def check(
    original: bytes,
    rewritten: bytes,
    changes: Mapping[tuple[str, int], Change],
    symbols: Sequence[int] = (),
) -> list[Fault]:
    """The first fault of each kernel that has one. `changes` are by function and offset.

    With the `symbols` of a kernel and its callees, nvdisasm is spared the rest of the code.
    """
    chosen = ["--cuda-function-index", ",".join(map(str, symbols))] if symbols else []
    ranges = "--print-life-ranges", "--life-range-mode", "narrow"
    with ThreadPoolExecutor(2) as pool:
        later = pool.submit(nvdisasm, rewritten, "the rewritten cubin", _ENCODINGS, *chosen)
        chart = pool.submit(nvdisasm, original, "the original cubin", *ranges, *chosen)
        old = Listing(nvdisasm(original, "the original cubin", _ENCODINGS, *chosen), chart.result())
        new = Listing(later.result())
    return compare(old, new, changes)


def compare(old: Listing, new: Listing, changes: Mapping[tuple[str, int], Change]) -> list[Fault]:
    comparison = _Comparison(old, new, changes)
    return [fault for kernel in old.kernels if (fault := comparison.fault_of(kernel))]


class _Comparison:
    def __init__(
        self, old: Listing, new: Listing, changes: Mapping[tuple[str, int], Change]
    ) -> None:
        self._old, self._new = old, new
        self._totals = attributes.totals(old), attributes.totals(new)
        self._changes = defaultdict[str, dict[int, Change]](dict)
        for (function, offset), change in changes.items():
            self._changes[function][offset] = change
        names = old.data.keys() | new.data.keys()
        self._changed_data = [name for name in names if old.data.get(name) != new.data.get(name)]
        self._callees = {
            name: [line.syntax.operands[-1] for line in code if line.syntax.mnemonic == "CALL"]
            for name, code in old.code.items()
        }

    def fault_of(self, name: str) -> Fault | None:
        old, new, functions = self._old, self._new, [name]
        for function in functions:
            callees = dict.fromkeys(self._callees[function])
            functions += [each for each in callees if each in old.code and each not in functions]
        kernel, sections = Kernel([old.code[each] for each in functions]), []
        try:
            for function in functions:
                code = old.code[function], new.code.get(function, [])
                sections.append(section := Section(kernel, *code, is_kernel=function == name))
                section.check(self._changes[function])
                attributes.check_lists(old, new, function, section.moved, section.bodies.covered)
            function = name
            touched = {each for section in sections for each in section.touched}
            attributes.check_registers(*self._totals, name, touched)
            if kernel.fewest_registers:
                scratch = {each for section in sections for each in section.bodies.writes}
                attributes.require_registers(scratch, kernel.fewest_registers)
            stack = sections[0].reserved_bytes + max(each.stack_bytes for each in sections)
            attributes.check_stack(*self._totals, name, stack)
            if self._changed_data:
                raise Broken(None, f"the section {min(self._changed_data)} has changed")
        except Broken as broken:
            return Fault(name, function, broken.offset, broken.cause)
        return None
