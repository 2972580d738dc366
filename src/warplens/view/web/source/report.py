"""The states of the source view that a static report holds, the most useful first."""

import itertools
from collections.abc import Iterator
from typing import Any

from warplens.analysis import checking
from warplens.view.web.layout import Snapshot
from warplens.view.web.scene import Scene
from warplens.view.web.source import code, examples, findings, formulas, listing
from warplens.view.web.source.code import Kernel
from warplens.view.web.source.selection import Selection

_MOST_COMPILED = 8


def snapshots(scene: Scene) -> Iterator[Snapshot]:
    """All that the overview links to, and then what those pages link to."""
    reader = scene.reader
    kernels = code.kernels(reader)
    yield _snapshot("Source", {})
    for finding in findings.ranked(reader) if kernels else ():
        for end in checking.places(finding):
            if state := findings.evidence(reader, finding | end):
                yield _snapshot(f"Source of a finding in {state['kernel']}", state)
    for kernel in kernels:
        yield _snapshot(f"Source of {kernel.name}", findings.kernel_state(kernel))
    for kernel in _worth_compiling(scene) if kernels else ():
        yield _snapshot(f"SASS of {kernel.name}", findings.kernel_state(kernel) | {"sass": "on"})
        if kernel == Selection(scene).kernel:
            yield _snapshot("Source with SASS", {"sass": "on"})
    for more in _presets, _lines, _accesses, _launch:
        for kernel in kernels:
            base = findings.kernel_state(kernel)
            query = {
                key: [str(value)] for key, value in _set(base | {"trace": scene.trace}).items()
            }
            for title, state in more(Selection(Scene(scene.traces, query, live=False)), kernel):
                yield _snapshot(f"{title} of {kernel.name}", base | state)


def _worth_compiling(scene: Scene) -> list[Kernel]:
    """Each takes ptxas and nvdisasm a second, and a large one far longer."""
    reader = scene.reader
    small = (
        kernel
        for kernel in dict.fromkeys([Selection(scene).kernel, *code.kernels(reader)])
        if len(code.code_of(reader, kernel.ids[0]).instructions) <= listing.MOST_ROWS
    )
    whole = (kernel for kernel in small if code.has_whole_ptx(reader, kernel))
    return list(itertools.islice(whole, _MOST_COMPILED))


_More = Iterator[tuple[str, dict[str, Any]]]


def _presets(chosen: Selection, kernel: Kernel) -> _More:
    for spec, name in formulas.presets(chosen.reader, chosen.keys).items():
        yield name.capitalize(), spec.state()


def _lines(chosen: Selection, kernel: Kernel) -> _More:
    """Each line of a large kernel would need listings of its own."""
    for _, line in chosen.code.lines if listing.fits(chosen) else ():
        yield f"Line {line}", {"line": line}


def _accesses(chosen: Selection, kernel: Kernel) -> _More:
    listed = chosen.code.instructions if listing.fits(chosen) else []
    for access in examples.accesses(chosen.reader, chosen.scope, range(len(listed))):
        place = listed[access.pc].place or listed[access.pc].near
        yield f"Instruction {access.pc}", {"line": place and place[1], "pc": access.pc}


def _launch(chosen: Selection, kernel: Kernel) -> _More:
    """Other views link to a launch."""
    if kernel.first_launch is not None:
        yield "The first launch", {"launch": kernel.first_launch}


def _snapshot(title: str, state: dict[str, Any]) -> Snapshot:
    return Snapshot(title, _set(state))


def _set(state: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in state.items() if value is not None}
