"""What probes found, for a terminal."""

from typing import NamedTuple

from warplens.trace import shorten
from warplens.trace.reader import Row
from warplens.view.findings import Places
from warplens.view.text import BOLD, CYAN, DIM, Page, clip, columns_of, counted, pad, printable

_WIDEST_NAME = 28
_MOST_COLUMNS = 4


class Room(NamedTuple):
    """The most that is shown of each."""

    kernels: int | None
    lines: int
    items: int


BRIEF, FULL = Room(4, 5, 8), Room(None, 20, 64)


def print_probes(page: Page, probes: list[Row], kernels: list[Row], room: Room) -> None:
    """`kernels` gives their order and their short names."""
    names = {kernel["kernel"]: kernel["name"] for kernel in kernels}
    ranks = {name: rank for rank, name in enumerate(names)}
    for probe in probes:
        page.line()
        page.heading((f"probe {probe['name']}", BOLD), (probe["summary"], DIM))
        runs = sorted(probe["kernels"], key=lambda run: ranks.get(run["kernel"], len(ranks)))
        if not runs:
            page.line("It was in no launch.", indent=2)
        for run in runs[: room.kernels]:
            if run["outputs"]:
                page.line()
            _print_kernel(page, run, names.get(run["kernel"]) or shorten(run["kernel"]), room)
        if hidden := len(runs) - len(runs[: room.kernels]):
            page.line()
            page.line((f"and {counted(hidden, 'more kernel')}", DIM), indent=2)


def _print_kernel(page: Page, run: Row, name: str, room: Room) -> None:
    launches, mark = counted(run["launches"], "launch", "launches"), ""
    if estimated := run["estimated_launches"]:
        launches += f"; ~ marks estimates, from the {run['launches'] - estimated:,} sampled"
        mark = "~"
    page.heading((name, CYAN), (launches, DIM), indent=2)
    results = [*run["outputs"], *run["ratios"]]
    width = min(max((len(result["name"]) for result in results), default=0), _WIDEST_NAME) + 2
    for result in results:
        text = _total(result, mark) if "kind" in result else _quotient(result, mark)
        page.labelled(clip(result["name"], _WIDEST_NAME), text, width=width, indent=4)
        _print_parts(page, result, mark, room.items)
    placed = [result for result in results if any(row["line"] for row in result["lines"])]
    for start in range(0, len(placed), _MOST_COLUMNS):
        page.line()
        _print_lines(page, placed[start : start + _MOST_COLUMNS], mark, room.lines)


def _print_parts(page: Page, result: Row, mark: str, most: int) -> None:
    """Its labels, then its bins or slots."""
    for kind, key, form, count in (
        ("labels", "label", "{}", None),
        ("bins", "bin", "[{}]", None),
        ("first_slots", "slot", "[{}]", result.get("slots_used")),
    ):
        rows = result.get(kind, [])
        cells = [(form.format(row[key]), _figure(row["value"], mark)) for row in rows[:most]]
        for name, figure in cells:
            left, right = (max(map(columns_of, column)) for column in zip(*cells, strict=True))
            page.line(pad(name, left), pad(figure, right, right=True), indent=6)
        if rest := (count or len(rows)) - len(cells):
            page.line((f"and {counted(rest, f'more {key}')}", DIM), indent=6)


def _quotient(ratio: Row, mark: str) -> str:
    return f"{_figure(ratio['value'], mark)}  ({ratio['numerator']} / {ratio['denominator']})"


def _total(output: Row, mark: str) -> str:
    text = _figure(output["total"], mark)
    text += {"sum": "", "max": " at most", "min": " at least"}[output["combine"]]
    if output["kind"] == "records":
        text += " record" + "s" * (output["total"] != 1)
        text += ", of which the trace has those of sampled launches" * bool(mark)
    if output["kind"] == "array":
        text += f" in {counted(output['slots_used'], 'slot')}"
    if each := output["each_unit"]:
        spread = f"{each['least']:,}" + f" to {each['most']:,}" * (each["least"] != each["most"])
        text += f"  ({spread} a {output['unit']})"
    return text


def _print_lines(page: Page, results: list[Row], mark: str, most: int) -> None:
    """The lines that have the largest share of any counter, in the order of the source."""
    values = [{(row["file"], row["line"]): row for row in result["lines"]} for result in results]
    lines = {place: row for column in values for place, row in column.items()}

    def share(place: tuple[str, int]) -> float:
        return sum(
            abs(column[place]["value"] / result["total"])
            for result, column in zip(results, values, strict=True)
            if place in column and result.get("total")
        )

    chosen = sorted(lines, key=share, reverse=True)[:most]
    chosen.sort(key=lambda place: (place[1] is None, place))
    places = Places(lines.values())
    absent = [0 if result.get("combine") == "sum" else None for result in results]
    columns = list(zip(values, absent, strict=True))
    page.table(
        ["line", *(printable(clip(result["name"], _WIDEST_NAME)) for result in results)],
        [
            [
                places(lines[place]) or "(no line)",
                *(_figure(c[place]["value"] if place in c else a, mark) for c, a in columns),
            ]
            for place in chosen
        ],
        align="<" + ">" * len(results),
        indent=4,
        below=[lines[place]["source"] for place in chosen],
    )
    if len(lines) > most:
        page.line((f"and {counted(len(lines) - most, 'more line')}", DIM), indent=4)


def _figure(value: float | None, mark: str) -> str:
    if value is None:
        return "-"
    return f"{mark}{value:,.3f}" if isinstance(value, float) else f"{mark}{value:,}"
