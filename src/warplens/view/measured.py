"""Kernels' times on a GPU, for a terminal."""

from collections.abc import Iterator

from warplens.trace.reader import Row
from warplens.view.text import DIM, Page, counted, duration, number

_PROBED = "The time includes the probes' work. `--probe none` gives clean times."

_MOST_COMPARED = 20


def print_overview(page: Page, kernels: list[Row], most: int) -> None:
    whole = sum(kernel["measured_ns"] or 0 for kernel in kernels)

    def cells(kernel: Row) -> list[str]:
        share = f"{kernel['measured_ns'] / (whole or 1):.0%}" if kernel["timed"] else "-"
        return [kernel["name"], number(kernel["launches"]), _total(kernel), _mean(kernel), share]

    titles = ["kernel", "launches", "measured\ntime", "mean", "share"]
    page.table(titles, list(map(cells, kernels[:most])), align="<>>>>")
    if len(kernels) > most:
        page.line((f"and {len(kernels) - most:,} more", DIM))
    _explain_mark(page, kernels[:most])


def print_changes(page: Page, pairs: list[Row]) -> None:
    """Each pair has a kernel `before` and `after`, or None."""

    def times(pair: Row) -> list[int | None]:
        return [pair[side] and pair[side]["measured_ns"] for side in ("before", "after")]

    def size(pair: Row) -> int:
        was, now = times(pair)
        return abs((now or 0) - (was or 0))

    def cells(pair: Row) -> list[str]:
        sides, (was, now) = (pair["before"], pair["after"]), times(pair)
        name = " -> ".join(dict.fromkeys(side["name"] for side in sides if side))
        change = f"{now / was - 1:+,.1%}" if was and now is not None else ""
        return [name, *map(_total, sides), change]

    if not (timed := [pair for pair in pairs if times(pair) != [None, None]]):
        return
    shown = sorted(timed, key=size, reverse=True)[:_MOST_COMPARED]
    page.line()
    page.table(["measured time of", "before", "after", "change"], map(cells, shown), align="<>>>")
    if len(timed) > len(shown):
        page.line((f"and {len(timed) - len(shown):,} more (--json)", DIM))
    _explain_mark(
        page, [pair[side] for pair in shown for side in ("before", "after") if pair[side]]
    )


def facts(kernel: Row) -> Iterator[tuple[str, str]]:
    launches, probed = kernel["timed"], kernel["timed_with_probes"]
    text = (
        f"{duration(kernel['measured_ns'])} measured in {counted(launches, 'launch', 'launches')}"
    )
    if probed:
        text += ", with probes" if probed == launches else f", {probed:,} of them with probes"
    yield "time", text


def _total(kernel: Row | None) -> str:
    return _marked(kernel, kernel["measured_ns"]) if kernel and kernel["timed"] else "-"


def _mean(kernel: Row) -> str:
    return _marked(kernel, kernel["measured_ns"] / kernel["timed"]) if kernel["timed"] else "-"


def _marked(kernel: Row, time_ns: float) -> str:
    return "*" * bool(kernel["timed_with_probes"]) + duration(time_ns)


def _explain_mark(page: Page, kernels: list[Row]) -> None:
    if any(kernel["timed_with_probes"] for kernel in kernels):
        page.paragraph((f"* {_PROBED}", DIM))
