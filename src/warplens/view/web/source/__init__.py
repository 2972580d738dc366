"""The source view: code beside its instructions, with figures by line and a warp's lanes."""

from collections.abc import Iterator

from warplens.view.web.layout import Html, Layout, NoData, Plot, Snapshot
from warplens.view.web.scene import Scene
from warplens.view.web.source import bar, code, detail, listing, machine, picture, report, toolbar


def layout(scene: Scene) -> Layout:
    if not code.kernels(scene.reader):
        if scene.reader.count("line_statistics"):
            raise NoData(
                "The statistics are by PTX line, but their PTX file was not imported.",
                "warplens import LOG gpgpu_inst_stats.txt app.ptx app.cu -o TRACE",
            )
        if scene.reader.manifest.gpu:
            raise NoData(
                "No launch had probes, so the trace holds no kernel's code. They need a kernel's "
                "PTX, and --probe none turns them off.",
                "warplens run --device gpu -- ./app",
            )
        raise NoData(
            "This trace holds no kernel's code. A run of a CUDA or OpenCL program records it, "
            "with source lines unless nvcc built it without -lineinfo.",
            "warplens run -- ./app",
        )
    return Layout(
        "source/layout.html",
        {
            "menus": Html(toolbar.menus),
            "filter": Html(toolbar.filter_note),
            "caption": Html(toolbar.caption),
            "bar": Plot(bar.draw, bar.fill, bar.mark_chosen),
            "lines": Html(listing.source),
            "instructions": Html(listing.instructions),
            "sass_heading": Html(machine.heading),
            "sass": Html(machine.instructions),
            "summary": Html(detail.summary),
            "picture": Plot(picture.draw, detail.fill_picture),
            "facts": Html(detail.facts),
        },
    )


def snapshots(scene: Scene) -> Iterator[Snapshot]:
    return report.snapshots(scene)
