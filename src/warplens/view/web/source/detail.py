"""The panel about the chosen line or instruction."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from warplens.analysis import checking
from warplens.trace.reader import Row
from warplens.view.findings import how_often
from warplens.view.web import markup
from warplens.view.web.layout import Patch
from warplens.view.web.scene import Scene
from warplens.view.web.source import examples, figures, formulas, highlight, lanes, picture
from warplens.view.web.source.examples import Access
from warplens.view.web.source.figures import Formula
from warplens.view.web.source.findings import lines_of
from warplens.view.web.source.selection import Selection

_MOST_ACCESSES = 4
_MOST_STALLS = 6
_LEAST_FOR_FULL_SIZE = 1200  # pixels
_UNMERGED = {
    "merged_sectors": "global_sectors",
    "merged_ideal_sectors": "ideal_sectors",
    "merged_wavefronts": "shared_wavefronts",
    "merged_ideal_wavefronts": "ideal_wavefronts",
}


class _Pictured(NamedTuple):
    access: Access
    request: lanes.Request | None
    is_merged: bool


def summary(scene: Scene) -> Markup:
    """The findings at the line, and what the picture shows."""
    chosen = Selection(scene)
    place, pc = chosen.focus
    pictured = _pictured(chosen)
    request = pictured and pictured.request
    instruction = None if pc is None else chosen.code.instructions[pc]
    found = [row for row in chosen.findings if _is_at(chosen, row)]
    return markup.render(
        "source/summary.html",
        place=place and chosen.name_of(place),
        instruction=instruction,
        inlined=instruction and instruction.inlined and chosen.name_of(instruction.inlined),
        code=instruction and highlight.instruction(instruction.text, instruction.opcode),
        findings=[
            row
            | {"link": _to_fault(chosen, row), "ends": _ends(chosen, row), "often": how_often(row)}
            for row in found
        ],
        has_fault=any(row["cost"] is None for row in found),
        pictured=pictured,
        is_counted="global_requests" in chosen.figures,
        choices=list(_choices(chosen, pictured.access)) if pictured else [],
        sentence=request and lanes.explain(request, lanes.land(request)),
    )


def fill_picture(scene: Scene) -> Patch:
    pictured = _pictured(Selection(scene))
    if not pictured or not pictured.request:
        return picture.HIDDEN
    return picture.patch(pictured.request, small=scene.pixels < _LEAST_FOR_FULL_SIZE)


def facts(scene: Scene) -> Markup:
    """The figures of the line and of the instruction, and what they wait for."""
    chosen = Selection(scene)
    place, pc = chosen.focus
    columns = {"line": chosen.code.lines.get(place, []) if place else []}
    columns[f"pc {pc}"] = [] if pc is None else [pc]
    columns = {title: pcs for title, pcs in columns.items() if pcs}
    groups = list(columns.values())
    is_of_line = "line" in columns and scene.integer("pc") != pc
    return markup.render(
        "source/facts.html",
        columns=list(columns),
        tables=_tables(chosen, groups) if groups else {},
        stalls=list(_stalls(chosen, groups[0 if is_of_line else -1])) if groups else [],
        waiter="The line" if is_of_line else f"pc {pc}",
    )


def _is_at(chosen: Selection, finding: Row) -> bool:
    """A finding with no line is about the whole kernel, and so is shown everywhere."""
    return not finding["line"] or chosen.focus.place in lines_of(finding)


def _ends(chosen: Selection, finding: Row) -> list[Row]:
    """Both lines of a pair, each with a link."""
    ends = checking.places(finding)
    return [
        end | {"place": chosen.brief_name_of(place), "link": chosen.link(place, end["pc"])}
        for end, place in zip(ends, lines_of(finding), strict=True)
        if len(ends) > 1
    ]


def _to_fault(chosen: Selection, finding: Row) -> str | None:
    """To the instruction that faulted, unless that is the chosen one."""
    pc, listed = finding["pc"], chosen.code.instructions
    if finding["is_defect"] or pc == chosen.focus.pc or pc not in range(len(listed)):
        return None
    return chosen.link(listed[pc].place or listed[pc].near, pc)


def _pictured(chosen: Selection) -> _Pictured | None:
    reader, scope, pc = chosen.reader, chosen.scope, chosen.focus.pc
    own = examples.accesses(reader, scope, [] if pc is None else [pc])
    if not own:
        return None
    space = chosen.scene.text("space") if len(own) > 1 else None
    access = next((each for each in own if each.space == space), own[0])
    shown = access if access.actual else examples.host(reader, scope, access)
    request = shown and examples.request(reader, scope, shown)
    size = examples.size_of(chosen.code.instructions[access.pc].opcode)
    return _Pictured(access, request, bool(request and size and request.size > size))


def _choices(chosen: Selection, shown: Access) -> Iterator[tuple[str, str, bool]]:
    """The line's kinds of access, each standing for its unrolled copies."""
    place, listed = chosen.focus.place, chosen.code.instructions
    kinds: dict[object, Access] = {}
    for access in examples.accesses(chosen.reader, chosen.scope, chosen.code.filed[place]):
        if access.actual:
            waste = round(access.actual / access.ideal, 1)
            kinds.setdefault((listed[access.pc].opcode, access.space, waste), access)
    for access in sorted(list(kinds.values())[:_MOST_ACCESSES]):
        name = ".".join(listed[access.pc].opcode.split(".")[:2])
        is_twofold = sum(other.pc == access.pc for other in kinds.values()) > 1
        label = f"{access.pc} {name}" + f" ({access.space})" * is_twofold
        link = chosen.link(place, access.pc, space=access.space if is_twofold else None)
        yield label, link, access == shown


def _tables(chosen: Selection, groups: list[list[int]]) -> dict[str, list[tuple[str, list[float]]]]:
    """By where the figures came from. Those that are 0, or that repeat another, are left out."""
    known = chosen.figures
    named = [
        (name, Formula(known[str(spec.metric)], spec.combine, known[str(spec.operand)]))
        for spec, name in formulas.presets(chosen.reader, known).items()
        if not str(spec.operand).startswith("ideal_")
    ]
    named += [
        (each.label, Formula(each))
        for key, each in known.items()
        if key not in _UNMERGED or (each.of(groups) != known[_UNMERGED[key]].of(groups)).any()
        if each.family != figures.STALLS or not each.label.startswith("stall cycles:")
    ]
    tables: dict[str, list[tuple[str, list[float]]]] = {}
    for label, formula in named:
        values = formula.of(groups).tolist()
        if any(value == value and value for value in values):
            tables.setdefault(formula.first.origin, []).append((label, values))
    return tables


def _stalls(chosen: Selection, pcs: list[int]) -> Iterator[Row]:
    """By reason and by the line that was waited for, each with its chief instruction."""
    rows, listed, own = (
        figures.stalls(chosen.reader, chosen.scope),
        chosen.code.instructions,
        {*pcs},
    )
    whole = sum(row["cycles"] for row in rows)
    cycles: Counter[object] = Counter()
    chief: dict[object, Row] = {}
    for row in rows:
        if row["pc"] in own:
            cause = None if row["cause_pc"] is None else listed[row["cause_pc"]]
            key = row["reason"], cause and (cause.place or cause.pc)
            cycles[key] += row["cycles"]
            chief.setdefault(key, {"reason": row["reason"].replace("_", " "), "cause": cause})
    for stall, count in cycles.most_common(_MOST_STALLS):
        cause = chief[stall]["cause"]
        yield chief[stall] | {
            "cycles": count,
            "share": count / max(whole, 1),
            "place": cause and cause.place and chosen.brief_name_of(cause.place),
            "link": cause and chosen.link(cause.place or cause.near, cause.pc),
        }
