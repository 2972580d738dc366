"""Threads and streams over time, the critical path, the parallelism profile and what-if."""

from collections.abc import Iterator

from markupsafe import Markup

from warplens.trace.reader import Reader
from warplens.view.web import markup
from warplens.view.web.layout import Html, Layout, NoData, Plot, Snapshot
from warplens.view.web.scene import Scene
from warplens.view.web.timeline import busy, critical, profile, scaling, selection, tracks, whatif
from warplens.view.web.timeline.colouring import SCHEMES, scheme
from warplens.view.web.timeline.rows import DENSITIES, Rows
from warplens.view.web.timeline.spans import spans_of

_MOST_STATIC_SHEETS = 4


def layout(scene: Scene) -> Layout:
    reader = scene.reader
    is_timed = spans_of(reader).is_timed
    if not is_timed and not reader.count("strands"):
        raise NoData(
            "This trace has no threads, kernels or copies with times. Record a program, or import "
            "a timeline of the PyTorch profiler or Nsight Systems.",
            "warplens run --tasks -- ./app",
            "warplens import trace.json -o app.warplens",
        )
    parts: dict[str, Html | Plot] = {}
    if is_timed:
        parts["controls"] = Html(_controls)
        parts["busy"] = Plot(busy.draw, busy.fill)
        parts["tracks"] = Plot(tracks.draw, tracks.fill, selection.fill, critical.fill)
        parts["details"] = Html(selection.details)
    parts["totals"], parts["profile"] = Html(profile.totals), Html(profile.tables)
    parts["sliders"], parts["outcome"] = Html(whatif.sliders), Html(whatif.outcome)
    if reader.count("strands"):  # only the host's work needs cores
        parts["curve"] = Html(scaling.controls)
        parts["scaling"] = Plot(scaling.draw, scaling.fill)
    context = {
        "is_timed": is_timed,
        "has_curve": "scaling" in parts,
        "elapsed_ns": spans_of(reader).length,
        "activities": reader.count("strands") + reader.count("activities"),
        "origins": scene.kept(_origins),
    }
    return Layout("timeline/layout.html", parts, context)


def snapshots(scene: Scene) -> Iterator[Snapshot]:
    yield from profile.snapshots(scene)
    yield from whatif.snapshots(scene)
    if spans_of(scene.reader).is_timed:
        for sheet in range(2, 1 + min(len(Rows.of(scene).pages), _MOST_STATIC_SHEETS)):
            yield Snapshot(f"Timeline, page {sheet}", {"sheet": sheet})


def _controls(scene: Scene) -> Markup:
    return markup.render(
        "timeline/controls.html",
        live=scene.live,
        rows=Rows.of(scene),
        densities=DENSITIES,
        schemes=SCHEMES,
        scheme=scheme(scene),
        tracks=scene.text("tracks"),
        find=scene.text("find"),
    )


def _origins(reader: Reader) -> list[tuple[str, bool]]:
    """Where the times come from, each with whether it may mislead."""
    if imports := reader.rows("SELECT format FROM stored.imports LIMIT 1"):
        return [(f"Measured by {imports[0]['format']}", False)]
    if gpu := reader.manifest.gpu:
        is_probed = bool(reader.rows("FROM stored.caveats WHERE kind = 'probed'"))
        return [(f"Measured on {gpu}" + ", with probes, which add time" * is_probed, is_probed)]
    origins = {origin for role, origin in spans_of(reader).origins if role == "gpu"}
    (model,) = reader.rows("SELECT any_value(gpu) AS gpu FROM stored.gpus")
    emulated = "emulated and checked" if reader.manifest.checked else "emulated"
    said = {
        "measured": "GPU: measured",
        "modelled": f"GPU: modelled on {model['gpu'] or 'a GPU'}",
        "emulated": f"GPU: {emulated} on the CPU, so not a GPU's times",
    }
    host = "Host: measured" + (", laid out in the model's time" * bool(reader.count("timeline")))
    return [(host, False)] * bool(reader.count("strands")) + [
        (text, origin == "emulated") for origin, text in said.items() if origin in origins
    ]
