"""The source and its instructions, each row with its figure.

A kernel that fits in the panes is listed once, and the page marks the chosen rows by itself.
A larger one is listed around the chosen line.
"""

import bisect
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from warplens.trace import demangle, shorten
from warplens.trace.reader import Row
from warplens.view.web import markup, naming
from warplens.view.web.markup import go
from warplens.view.web.scene import Scene
from warplens.view.web.source import code, findings, highlight
from warplens.view.web.source.code import Instruction, Place
from warplens.view.web.source.figures import Values
from warplens.view.web.source.selection import Focus, Selection

MOST_ROWS = 600
_PAGE = MOST_ROWS // 3
_ALWAYS, _UNLESS_CHOSEN = go(), go(line=None, pc=None)


class Entry(NamedTuple):
    """A row of either pane."""

    number: int | str
    code: Markup
    link: str | None = None
    twin: str | None = None
    """Shared by a line and its instructions."""
    when: str | None = None
    """The state in which its line is chosen."""
    chosen_when: Sequence[str] = ()
    figure: str = ""
    bar: int = 0
    """As a percentage of the longest."""
    dim: bool = False
    findings: Sequence[Row] = ()
    title: str | None = None
    heading: str | None = None


class Marks:
    """Ties the rows that stand for an instruction to its line, and to the states that choose it."""

    def __init__(self, chosen: Selection, focus: Focus | None) -> None:
        self._chosen, self._focus = chosen, focus
        places = () if focus else filter(None, chosen.code.filed)
        self._telling = {chosen.focus_on(place).pc: place for place in places}

    def of(self, instruction: Instruction) -> Row:
        chosen, focus, pc = self._chosen, self._focus, instruction.pc
        place = instruction.place or instruction.near
        if focus:
            when = _ALWAYS if place and place == focus.place else None
            states = [_ALWAYS] * (pc == focus.pc)
        else:
            when = go(line=place[1]) if place else None
            states = [go(pc=pc), *[_UNLESS_CHOSEN] * (pc == chosen.usual_focus.pc)]
            states += [go(line=self._telling[pc][1], pc=None)] if pc in self._telling else []
        return {"twin": place and _twin(chosen, place), "when": when, "chosen_when": states}


def source(scene: Scene) -> Markup:
    chosen = Selection(scene)
    if not chosen.code.files:
        return markup.render("source/lineless.html", level=chosen.kernel.level)
    focus = _followed(chosen)
    file, line = (focus and focus.place) or (chosen.usual_focus.place or (chosen.code.files[0], 1))
    own = sorted(at[1] for at in chosen.code.filed if at and at[0] == file)
    length = len(highlight.lines_of(chosen.reader, file))
    numbers = shown(range(1, max(length, own[-1]) + 1), own, line if focus else None)
    earlier, later = ([n for n in own if n < numbers[0]], [n for n in own if n > numbers[-1]])
    lineless = [each.pc for each in chosen.code.instructions if not each.place]
    return markup.render(
        "source/pane.html",
        name="lines",
        title=naming.places(chosen.reader).file(file) or "Source",
        full_title=file,
        column=chosen.title,
        entries=list(_lines(chosen, file, numbers, focus)),
        extent=_extent("lines", numbers, length),
        earlier=earlier and chosen.link((file, earlier[-1])),
        later=later and chosen.link((file, later[0])),
        remark=None if length else "The trace does not hold the text of this file.",
        lineless=len(lineless),
        lineless_figure=_written(chosen.values([lineless])[0]) if lineless else "",
    )


def instructions(scene: Scene) -> Markup:
    chosen = Selection(scene)
    focus, listed = _followed(chosen), chosen.code.instructions
    pcs = shown(range(len(listed)), [0, len(listed) - 1], focus and (focus.pc or 0))
    before, after = (listed[pc] if 0 <= pc < len(listed) else None for pc in (pcs[0] - 1, pcs.stop))
    return markup.render(
        "source/pane.html",
        name="instructions",
        title=chosen.kernel.level.upper(),
        full_title=chosen.kernel.kernel,
        column=chosen.title,
        entries=list(_instructions(chosen, pcs, focus)),
        extent=_extent("pc", pcs, len(listed)),
        earlier=before and chosen.link(before.place, before.pc),
        later=after and chosen.link(after.place, after.pc),
        remark=None,
        lineless=0,
    )


def fits(chosen: Selection) -> bool:
    """Whether one listing serves, whichever line is chosen."""
    lines = [place[1] for place in chosen.code.filed if place]
    span = max(lines, default=0) - min(lines, default=0) + 1
    return len(chosen.code.files) <= 1 and max(span, len(chosen.code.instructions)) <= MOST_ROWS


def _followed(chosen: Selection) -> Focus | None:
    return None if fits(chosen) else chosen.focus


def shown(rows: range, own: Sequence[int], around: int | None) -> range:
    """All that fit: around the chosen row if there is one, and otherwise around `own`."""
    if around is None:
        start = own[0] - (MOST_ROWS - (own[-1] - own[0] + 1)) // 2
    else:
        start = rows.start + (around // _PAGE - 1) * _PAGE
    start = max(rows.start, min(start, rows.stop - MOST_ROWS))
    return range(start, min(start + MOST_ROWS, rows.stop))


def _extent(what: str, rows: range, total: int) -> str | None:
    return f"{what} {rows[0]:,} to {rows[-1]:,} of {total:,}" if len(rows) < total else None


def _lines(chosen: Selection, file: str, numbers: range, focus: Focus | None) -> Iterator[Entry]:
    texts = highlight.source(chosen.reader, file, numbers[0], numbers[-1])
    groups = list(chosen.code.lines.values())
    values = chosen.values(groups)
    figures = dict(zip(chosen.code.lines, _bars(values), strict=True))
    passes = dict(zip(chosen.code.lines, chosen.passes(groups), strict=True))
    owners = code.owners(chosen.reader, file)
    coded = sorted(owners)
    for index, number in enumerate(numbers):
        place = file, number
        entry = Entry(number, texts[index] if index < len(texts) else Markup())
        found = [row for row in chosen.findings if place in findings.lines_of(row)]
        if focus:
            entry = entry._replace(when=_ALWAYS if place == focus.place else None)
        if place in chosen.code.filed or found:
            figure, bar = figures.get(place, ("", 0))
            entry = entry._replace(link=chosen.link(place), twin=_twin(chosen, place))
            entry = entry._replace(figure=figure, bar=bar, findings=found)
            entry = entry._replace(dim=not passes.get(place, True))
            yield entry if focus else entry._replace(**_marks_of_line(chosen, place))
        elif other := owners.get(number):
            state = findings.kernel_state(other) | {"file": file, "line": number}
            yield entry._replace(link=go(state), dim=True, title=f"In the kernel {other.name}")
        elif texts:
            at = bisect.bisect(coded, number)
            near = min(coded[max(at - 1, 0) : at + 1], key=lambda n: abs(n - number), default=0)
            yield entry._replace(dim=(file, near) not in chosen.code.filed)


def _marks_of_line(chosen: Selection, place: Place) -> Row:
    states = [go(line=None, pc=pc) for pc in chosen.code.filed.get(place, ())]
    states += [_UNLESS_CHOSEN] * (place == chosen.usual_focus.place)
    return {"when": go(line=place[1]), "chosen_when": states}


def _instructions(chosen: Selection, pcs: range, focus: Focus | None) -> Iterator[Entry]:
    listed = chosen.code.instructions
    groups = [[each.pc] for each in listed]
    figures, passes = _bars(chosen.values(groups)), chosen.passes(groups)
    marks = Marks(chosen, focus)
    for each in listed[pcs.start : pcs.stop]:
        starts_function = each.pc and each.function != listed[each.pc - 1].function
        figure, bar = figures[each.pc]
        yield Entry(
            each.pc,
            highlight.instruction(each.text, each.opcode),
            chosen.link(each.place or each.near, each.pc),
            **marks.of(each),
            figure=figure,
            bar=bar,
            dim=not passes[each.pc],
            title=f"{each.text}\n{chosen.name_of(each.place)}"
            + (f", inlined from {chosen.name_of(each.inlined)}" if each.inlined else ""),
            heading=shorten(demangle(each.function), 48) if starts_function else None,
        )


def _twin(chosen: Selection, place: Place) -> str:
    return f"{chosen.code.files.index(place[0]) if place in chosen.code.filed else ''}:{place[1]}"


def _bars(values: Values) -> list[tuple[str, int]]:
    most = max((abs(value) for value in values.tolist() if value == value), default=0) or 1
    return [(_written(v), math.ceil(100 * abs(v) / most) if v == v else 0) for v in values.tolist()]


def _written(value: float) -> str:
    """Blank where there is nothing to say, so that the figures that matter stand out."""
    if value != value:
        return ""
    return f"{value:.3g}".replace("e+", "e") if abs(value) >= 1e10 else markup.number(value)
