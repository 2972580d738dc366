"""The menus above the listing, and the note on the range of cycles that filters it."""

from collections.abc import Callable
from pathlib import PurePath

from markupsafe import Markup

from warplens.trace.reader import Row
from warplens.view.web import markup, naming
from warplens.view.web.markup import go
from warplens.view.web.scene import Scene
from warplens.view.web.source import code, findings, formulas, sampled
from warplens.view.web.source.formulas import Spec
from warplens.view.web.source.selection import Selection

_MOST_LAUNCHES = 200
_MOST_KERNELS_IN_WINDOW = 6
_MOST_FINDINGS = 8

Options = list[tuple[str, str]]


def menus(scene: Scene) -> Markup:
    chosen = Selection(scene)
    kernel, spec, kernels = chosen.kernel, chosen.spec, code.kernels(chosen.reader)
    presets = formulas.presets(chosen.reader, chosen.keys)
    launches = code.launches_of(chosen.reader, kernel.ids, _MOST_LAUNCHES)
    operand = spec.operand or next((key for key in chosen.keys if key != spec.metric), spec.metric)
    return markup.render(
        "source/toolbar.html",
        kernel=kernel,
        kernels=[(each.name, _to_kernel(each)) for each in kernels],
        kernel_index=kernels.index(kernel),
        launch=chosen.scope.launch,
        launches=[(f"all {kernel.launches:,}", _to_kernel(kernel))]
        + [(str(number), go(launch=number)) for number in launches],
        lists_all=len(launches) == kernel.launches,
        files=_files(chosen),
        file=chosen.focus.place[0] if len(chosen.code.files) > 1 and chosen.focus.place else None,
        presets=[(name, go(preset.state())) for preset, name in presets.items()],
        spec=spec,
        levels=_levels(chosen),
        level_index=int(chosen.shows_machine_code),
        current=go(spec.state()),
        metrics=_families(chosen, lambda key: spec._replace(metric=key)),
        operations=[("alone", go(Spec(spec.metric).state()))]
        + [
            (words, go(Spec(spec.metric, operation, operand).state()))
            for operation, words in formulas.OPERATIONS.items()
        ],
        operands=_families(chosen, lambda key: spec._replace(operand=key)),
    )


def caption(scene: Scene) -> Markup:
    """What the bars show, and the kernel's findings."""
    chosen = Selection(scene)
    formula = chosen.formula
    origins = [each.origin for each in (formula.first, formula.second) if each] if formula else []
    return markup.render(
        "source/caption.html",
        title=chosen.title,
        by="source line" if chosen.code.lines else "pc",
        origins=list(dict.fromkeys(origins)),
        findings=[_flag(chosen, row) for row in chosen.findings[:_MOST_FINDINGS] if row["line"]],
    )


def filter_note(scene: Scene) -> Markup:
    chosen = Selection(scene)
    if chosen.window is None:
        return Markup()
    ran = chosen.kernels_in_window()
    others = [kernel for kernel in ran if kernel != chosen.kernel][:_MOST_KERNELS_IN_WINDOW]
    return markup.render(
        "source/filter.html",
        window=chosen.window,
        is_sampled=(chosen.figure(sampled.SAMPLED).values > 0).any(),
        is_exact=chosen.spec == Spec(sampled.SAMPLED),
        to_sampled=go(Spec(sampled.SAMPLED).state()),
        others=[(kernel.name, _to_kernel(kernel)) for kernel in others],
    )


def _levels(chosen: Selection) -> Options:
    if not code.has_whole_ptx(chosen.reader, chosen.kernel):
        return []
    return [("PTX", go(sass=None, sass_pc=None)), ("PTX and SASS", go(sass="on"))]


def _flag(chosen: Selection, finding: Row) -> Row:
    place = finding["file"] or "", finding["line"]
    link = chosen.link(place, **findings.culprit(chosen.reader, chosen.kernel, finding))
    return finding | {"place": chosen.brief_name_of(place), "link": link}


def _to_kernel(kernel: code.Kernel) -> str:
    """It keeps the range of cycles."""
    return go({k: v for k, v in findings.kernel_state(kernel).items() if k not in ("from", "to")})


def _files(chosen: Selection) -> list[tuple[str, str, str]]:
    places = naming.places(chosen.reader)
    return [
        (file, places.file(file), chosen.link(None, file=file))
        for file in sorted(chosen.code.files, key=lambda file: PurePath(file).name)
    ]


def _families(chosen: Selection, spec_with: Callable[[str], Spec]) -> dict[str, Options]:
    named = [(each.family, each.label, key) for key, each in chosen.figures.items()]
    if sampling := sampled.sampling(chosen.reader):
        named.append((sampled.FAMILY, sampling.label, sampled.SAMPLED))
    families: dict[str, Options] = {}
    for family, label, key in named:
        families.setdefault(family, []).append((label, go(spec_with(key).state())))
    return families
