"""What changed from the first trace to the current one, or to the second."""

from collections.abc import Iterator

from markupsafe import Markup

from warplens.analysis import diff
from warplens.trace.reader import Reader, Row
from warplens.view.diff import WHY_UNCHECKED, devices, grouped, tally
from warplens.view.web import markup
from warplens.view.web.layout import slow
from warplens.view.web.overview import cards
from warplens.view.web.overview.kernels import destination, kernels
from warplens.view.web.scene import Scene, kept

_MOST_KERNELS = 40
_MOST_FINDINGS = 10  # of each sort
_FIGURES = {
    "launches": "launches",
    "cycles": "cycles",
    "duration_ns": "measured time",
    "warp_instructions": "warp instructions",
    "global_sectors": "global sectors",
    "shared_wavefronts": "shared wavefronts",
}


@slow
def render(scene: Scene) -> Markup:
    index = scene.trace or 1
    before, after = scene.traces[0], scene.traces[index]
    difference = _difference(after.reader, before.reader)
    sides = {"before": (before.reader, None), "after": (after.reader, index)}
    pairs = [
        {side: _kernel(scene, *sides[side], pair[side]) for side in sides}
        for pair in difference["kernels"][:_MOST_KERNELS]
    ]
    found = grouped(difference)
    origins = {"fixed": "before", "new": "after", "remaining": "after", "unchecked": "before"}
    return markup.render(
        "overview/comparison.html",
        before=before.name,
        after=after.name,
        pairs=pairs,
        kernels=len(difference["kernels"]),
        figures=dict(_figures(pairs)),
        tally=tally(found),
        devices=devices(difference),
        why_unchecked=WHY_UNCHECKED,
        counts={sort: len(found[sort]) for sort in origins},
        findings={
            sort: cards.described(
                sides[side][0], found[sort][:_MOST_FINDINGS], trace=sides[side][1]
            )
            for sort, side in origins.items()
        },
        tasks=difference["tasks"],
    )


@kept
def _difference(after: Reader, before: Reader) -> Row:
    return diff.diff(before, after)


def _kernel(scene: Scene, reader: Reader, trace: int | None, kernel: Row | None) -> Row | None:
    """Times on the CPU device say nothing about a GPU, so they are not compared."""
    if kernel is None:
        return None
    row = next(row for row in kernels(reader) if row["kernel"] == kernel["kernel"])
    state = destination(reader, row, live=scene.live)
    return row | {
        "link": state and markup.go(state, trace=trace),
        "duration_ns": row["duration_ns" if reader.count("imports") else "measured_ns"],
    }


def _figures(pairs: list[Row]) -> Iterator[tuple[str, str]]:
    """Those that both traces have, unless they are all 0."""
    sides = [[pair[side] for pair in pairs if pair[side]] for side in ("before", "after")]
    for key, title in _FIGURES.items():
        values = [{row[key] for row in rows} - {None} for rows in sides if rows]
        if all(values) and any(map(any, values)):
            yield key, title
