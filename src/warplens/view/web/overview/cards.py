"""The overview's cards of text."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from markupsafe import Markup

from warplens.analysis import checking, imported, probes
from warplens.trace import shorten
from warplens.trace.reader import Reader, Row
from warplens.view import checking as verdicts
from warplens.view.findings import how_often, without_repeats
from warplens.view.imported import NOUNS, SASS_NOTE
from warplens.view.terminal import notes_on
from warplens.view.web import markup, naming
from warplens.view.web.layout import slow
from warplens.view.web.overview.kernels import destination, kernels
from warplens.view.web.scene import Scene, kept
from warplens.view.web.source import code
from warplens.view.web.source import findings as source_findings
from warplens.view.web.source.formulas import USUAL, Spec

FINDINGS_ON_A_PAGE, KERNELS_ON_A_PAGE = 20, 40

_MOST_LISTED = 8
_MOST_PROBED_KERNELS = 12
_WEIGHTS = (
    "cycles",
    "warp_instructions",
    "duration_ns",
)  # the first that a trace has ranks kernels


class Page(NamedTuple):
    rows: Sequence[Row]
    first: int
    """The rank of the first row, from 1."""
    total: int
    previous: str | None
    next: str | None

    @classmethod
    def of(cls, scene: Scene, key: str, rows: Sequence[Row], size: int) -> "Page":
        last = max(-(-len(rows) // size), 1)
        number = min(max(scene.integer(key, 1), 1), last) if last > 1 else 1
        previous = markup.go({key: number - 1 if number > 2 else None}) if number > 1 else None
        following = markup.go({key: number + 1}) if number < last else None
        start = (number - 1) * size
        return cls(rows[start : start + size], start + 1, len(rows), previous, following)


def headline(scene: Scene) -> Markup:
    reader, about = scene.reader, scene.reader.manifest
    source = _origin(reader)
    notes = notes_on(kernels(reader), about) if not source or source["counted"] else []
    notes += [SASS_NOTE] * any(kernel["level"] == "sass" for kernel in kernels(reader))
    if check := checking.overview(reader):
        notes += verdicts.notes(check)
    return markup.render(
        "overview/headline.html",
        verdict=check and verdicts.verdict(check, all_findings(reader)),
        title=f"Imported from {source['format']}" if source else _in_brief(about.command),
        source=source,
        about=about,
        is_emulated=bool(reader.count("launches")),
        is_counted=bool(reader.count("profiles")),
        stats=list(_stats(reader, source)),
        notes=notes,
        most=_MOST_LISTED,
    )


def findings(scene: Scene) -> Markup:
    reader = scene.reader
    page = Page.of(scene, "findings_page", all_findings(reader), FINDINGS_ON_A_PAGE)
    return markup.render(
        "overview/findings.html",
        page=page._replace(rows=described(reader, page.rows)),
        judged=any(kernel["judged"] for kernel in kernels(reader)),
        is_priced=bool(reader.count("prices")),
    )


def all_findings(reader: Reader) -> list[Row]:
    return without_repeats(source_findings.ranked(reader))


def described(reader: Reader, rows: Sequence[Row], **more: Any) -> list[Row]:
    """Findings, with their place and their kernel in brief, and the link to their evidence."""
    places, names = naming.places(reader), naming.kernels(reader)
    states = (source_findings.evidence(reader, row) for row in rows)

    def ends(row: Row) -> list[Row]:
        lines = checking.places(row)
        pair = [(end, source_findings.evidence(reader, row | end)) for end in lines if lines[1:]]
        return [
            end | {"place": places(end), "link": to and markup.go(to | more)} for end, to in pair
        ]

    return [
        row
        | {
            "place": places(row),
            "name": names.get(row["kernel"]) or shorten(row["kernel"] or ""),
            "link": state and markup.go(state | more),
            "often": how_often(row),
            "ends": ends(row),
        }
        for row, state in zip(rows, states, strict=True)
    ]


def kernel_table(scene: Scene) -> Markup:
    reader, every = scene.reader, kernels(scene.reader)
    page = Page.of(scene, "kernels_page", every, KERNELS_ON_A_PAGE)
    states = (destination(reader, row, live=scene.live) for row in page.rows)
    rows = [row | {"link": s and markup.go(s)} for row, s in zip(page.rows, states, strict=True)]
    weight = next((k for k in _WEIGHTS if any(row[k] for row in every)), "launches")
    return markup.render(
        "overview/kernels.html",
        page=page._replace(rows=rows),
        has={key: any(row[key] is not None for row in every) for key in every[0]},
        weight=weight,
        whole=sum(row[weight] or 0 for row in every),
        gpu=next((row["model"]["gpu"] for row in every if row["model"]), None),
        is_measured=bool(reader.count("imports") or reader.manifest.gpu),
        is_checked=reader.manifest.checked or any(row["checked"] for row in every),
        level=(every[0]["level"] or "").upper(),
    )


@slow
def probe_results(scene: Scene) -> Markup:
    by_name = {kernel["kernel"]: kernel for kernel in kernels(scene.reader)}

    def figure(run: Row, name: str, value: float | None, spec: Spec | None) -> Row:
        state = spec and destination(scene.reader, by_name[run["kernel"]], live=scene.live)
        link = markup.go(state | spec.state()) if state and spec and scene.live else None
        return {"name": name.replace("_", " "), "value": value, "link": link}

    def figures(probe: Row, run: Row) -> Iterator[Row]:
        key = probe["name"] + ":"
        for output in run["outputs"]:
            spec = Spec(key + output["name"]) if output["lines"] else None
            yield figure(run, output["name"], output["total"], spec)
        for ratio in run["ratios"]:
            spec = Spec(key + ratio["numerator"], "ratio", key + ratio["denominator"])
            yield figure(run, ratio["name"], ratio["value"], spec if ratio["lines"] else None)

    found = [
        probe
        | {
            "rows": [
                (by_name[run["kernel"]], run["estimated_launches"], list(figures(probe, run)))
                for run in probe["kernels"][:_MOST_PROBED_KERNELS]
            ]
        }
        for probe in scene.kept(probes.probes)
    ]
    return markup.render("overview/probes.html", probes=found)


@slow
def tasks(scene: Scene) -> Markup:
    from warplens.analysis.tasks.profile import profile
    from warplens.view.tasks_text import marked

    found = profile(scene.reader)
    parts = [*found["sites"], *(found["operations"] or found["regions"])]
    return markup.render(
        "overview/tasks.html",
        program=found["program"],
        parts=sorted(parts, key=lambda row: -(row["critical_share"] or 0))[:5],
        caveats=list(dict.fromkeys(row["message"] for row in found["caveats"]))[:3],
        marked=marked,
    )


@slow
def simulators_figures(scene: Scene) -> Markup:
    """They take a pass over every event."""
    about = scene.kept(imported.overview)
    return markup.render(
        "overview/imported.html",
        about=about,
        series=[row for row in about["series"] if row["value"]],
        places=naming.places(scene.reader),
        links=[_link_to_line(scene.reader, row) for row in about["hottest_lines"]],
        most=imported.MOST_LISTED,
    )


def _in_brief(command: list[str]) -> str:
    return shlex.join(PurePath(word).name if word.startswith("/") else word for word in command)


def _link_to_line(reader: Reader, row: Row) -> str | None:
    kernel = code.owners(reader, row["file"]).get(row["line"])
    state = kernel and source_findings.kernel_state(kernel) | USUAL.state()
    return markup.go(state, file=row["file"], line=row["line"]) if state else None


@kept
def _origin(reader: Reader) -> Row | None:
    return imported.overview(reader, brief=True) if reader.count("imports") else None


def _stats(reader: Reader, source: Row | None) -> Iterator[tuple[str, str]]:
    """Each figure, and what it is."""

    def counted(count: int, noun: str, plural: str = "") -> tuple[str, str]:
        return f"{count:,}", noun if count == 1 else plural or f"{noun}s"

    def total(key: str) -> int:
        return sum(kernel[key] or 0 for kernel in every)

    every = kernels(reader)
    if source:
        if source.get("elapsed_ns"):
            yield markup.duration(source["elapsed_ns"]), "from first event to last"
        totals = source["totals"]
        yield from (counted(totals[key], *noun) for key, noun in NOUNS.items() if totals.get(key))
    elif every:
        launches, noun = counted(total("launches"), "launch", "launches")
        yield launches, f"{noun} of {' '.join(counted(len(every), 'kernel'))}"
        if total("profiled"):
            level = "SASS" if any(kernel["level"] == "sass" for kernel in every) else "PTX"
            yield f"{total('warp_instructions'):,}", f"warp instructions, counted on {level}"
        if any(kernel["timed"] for kernel in every):
            probed = ", with probes" * bool(total("timed_with_probes"))
            yield markup.duration(total("measured_ns")), f"in kernels, measured{probed}"
    if reader.count("tasks") and not source and not reader.manifest.gpu:
        yield counted(reader.count("tasks"), "task")
    if models := [kernel["model"] for kernel in every if kernel["model"]]:
        about = "~" * any(model["estimated"] for model in models)
        yield about + f"{total('cycles'):,}", f"cycles, modelled on {models[0]['gpu']}"
        yield about + markup.duration(sum(m["modelled_ns"] for m in models)), "in kernels, modelled"
    for unit, what in ("sectors", "global sectors"), ("wavefronts", "shared wavefronts"):
        if actual := total(f"merged_{unit}"):
            yield markup.percent(total(f"merged_ideal_{unit}") / actual), f"of {what} are needed"
