"""What the texts about a task graph share: figures that show their doubts, and the ranking."""

import shlex
from collections.abc import Sequence

from warplens.analysis.tasks.whatif import RANKING_FACTOR
from warplens.trace.reader import Row
from warplens.view.text import BOLD, DIM, YELLOW, Page, clip, counted, duration

LONGEST_NAME = 300  # names are targets, so they stay whole if they can
_MOST_CAVEATS = 12
_AMPLE = 10  # times the cores: a greedy schedule is then within 10% of work / cores
_DOUBTED = {
    "work": ["work", "parallelism"],
    "span": ["span", "parallelism", "critical path"],
    "lines": ["source lines"],
}


def marked(text: str, doubts: Sequence[str], *figures: str) -> str:
    """`text`, with a question mark if it rests on a figure that is in doubt."""
    return f"{text}?" if set(figures) & set(doubts) else text


def work_span_parallelism(row: Row, doubts: Sequence[str]) -> list[str]:
    return [
        marked(duration(row["work_ns"]), doubts, "work"),
        marked(duration(row["span_ns"]), doubts, "span"),
        marked(ratio(row["parallelism"]), doubts, "work", "span"),
    ]


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}" if value < 100 else f"{value:,.0f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def titled(row: Row, name: str = "name") -> str:
    """A target's name, after its kind unless the name shows that."""
    text = clip(row[name], LONGEST_NAME)
    shows_kind = row["kind"] in ("program", "latency") or text.startswith(
        (f"{row['kind']}:", "copy ")
    )
    return text if shows_kind else f"{row['kind']} {text}"


def print_title(page: Page, title: str, note: str = "") -> None:
    page.line()
    page.heading((title, BOLD), (note, DIM))


def print_rest(page: Page, rows: Sequence[Row], most: int, where: str) -> None:
    if len(rows) > most:
        page.line((f"and {len(rows) - most:,} more ({where})", DIM))


def print_caveats(page: Page, caveats: list[Row]) -> None:
    """Like caveats are told once, with all their sites."""
    sites: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for row in sorted(caveats, key=lambda row: not row["doubts"]):
        sites.setdefault((row["message"], tuple(row["doubts"])), []).append(row["site"])
    for (message, doubts), names in list(sites.items())[:_MOST_CAVEATS]:
        named = list(filter(None, names))
        place = ", ".join(named[:4]) + (f" and {len(named) - 4:,} more" if named[4:] else "")
        text = f"{place}: {message}" if place else message
        if doubts:
            figures = dict.fromkeys(figure for doubt in doubts for figure in _DOUBTED[doubt])
            text = f"{text.rstrip('.')}. Unreliable: {', '.join(figures)}."
        page.paragraph((f"{'?' if doubts else 'Note:'} {text}", YELLOW if doubts else ""))
    if len(sites) > _MOST_CAVEATS:
        page.line((f"The view `caveats` has {len(sites) - _MOST_CAVEATS:,} more.", YELLOW))


def print_ranking(page: Page, ranking: list[Row], cores: int | None = None) -> None:
    """`cores` adds the predicted time."""
    if not ranking:
        return
    print_title(
        page, "Worth fixing", f"if each were split {RANKING_FACTOR} ways, along with those above it"
    )
    page.table(
        ["", "critical\npath now", "saves", "span\nafter", "parallelism\nafter"]
        + [f"time on\n{cores:,} {'core' if cores == 1 else 'cores'}" for cores in [cores] if cores],
        [
            [
                f"{place}. {titled(row, 'target')}",
                marked(percent(row["critical_share"]), row["doubts"], "span"),
                marked(duration(row["gain_ns"]), row["doubts"], "span"),
                *work_span_parallelism(row["after"], row["doubts"])[1:],
                *[marked(duration(row["after"]["time_ns"]), row["doubts"], "work", "span")]
                * bool(cores),
            ]
            for place, row in enumerate(ranking, 1)
        ],
        align="<>>>>" + ">" * bool(cores),
        below=[row["description"] for row in ranking],
    )


def print_if_ample(page: Page, program: Row, cores: int | None, doubts: Sequence[str]) -> None:
    if cores and (program["parallelism"] or 0) >= _AMPLE * cores and "span" not in doubts:
        page.paragraph(
            f"Parallelism is already ample for {counted(cores, 'core')}, where only less work or "
            "less overhead will save much time."
        )


def suggestion(trace: str, ranking: list[Row]) -> str:
    """A command that tries the best entry."""
    best = ranking[0]
    option, factor = ("speedup", 2) if best["kind"] in ("kernel", "copy") else ("parallelize", 8)
    return shlex.join(["warplens", "whatif", trace, f"--{option}", f"{best['target']}={factor}"])
