"""The colour of each name: a shade of its kind's hue, or for the heaviest a hue of its own."""

import zlib
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from warplens.trace.reader import Reader
from warplens.view.text import clip
from warplens.view.web import charts
from warplens.view.web.scene import Scene
from warplens.view.web.timeline import reduction
from warplens.view.web.timeline.spans import Integers, spans_of

SCHEMES = ("kind", "name")
CRITICAL = charts.VERMILION

_HOST, _OTHER = "#aab4c2", "#d9dde4"
_KINDS = {
    "host": ("host code", _HOST),
    "task": ("task", charts.SKY),
    "range": ("range", "#dba6c4"),
    "call": ("API call", charts.ORANGE),
    "kernel": ("kernel", charts.BLUE),
    "copy": ("copy", charts.GREEN),
}
_HUES = (charts.SKY, charts.GREEN, charts.ORANGE, charts.BLUE, charts.PINK, charts.YELLOW)
_PALENESS = (0, 0.14, 0.28)
_LONGEST_IN_LEGEND = 24
_SAMPLED_COLUMNS = 200
_LUMA, _DARK = (0.299, 0.587, 0.114), 135

Colours = NDArray[np.uint32]
_Chosen = tuple[dict[str, str], list[tuple[int, ...]]]


class Colouring(NamedTuple):
    legend: dict[str, str]
    rgb: NDArray[np.uint8]
    """A row for each name."""

    @classmethod
    def of(cls, scene: Scene) -> Self:
        if wanted := scene.text("find"):
            return scene.kept(cls._made, _by_match, wanted)
        return scene.kept(cls._made, _by_kind if scheme(scene) == "kind" else _by_name)

    @classmethod
    def _made(cls, reader: Reader, choose: Callable[..., _Chosen], *arguments: str) -> Self:
        legend, rgb = choose(reader, *arguments)
        return cls(legend, np.array(rgb, np.uint8))

    def pixels(self, names: Integers, opacity: NDArray[np.float64]) -> Colours:
        """For an image, whose bytes are red, green, blue and alpha."""
        alpha = (255 * opacity).astype(np.uint8)[..., None]
        return np.concatenate([self.rgb[names], alpha], axis=-1).view(np.uint32)[..., 0]

    def fills(self, names: Integers, opacity: NDArray[np.float64]) -> Colours:
        """For a glyph, which takes 0xRRGGBBAA far more quickly than text."""
        return self.pixels(names, opacity).byteswap()

    def inks(self, names: Integers) -> list[str]:
        """For text on those fills."""
        return ["#fff" if luma < _DARK else charts.INK for luma in self.rgb[names] @ _LUMA]


def scheme(scene: Scene) -> str:
    """Tasks alone would all be of one kind, so they go by name."""
    kinds = scene.kept(_kinds)
    return scene.choice("colour", SCHEMES, SCHEMES["task" in kinds and "kernel" not in kinds])


def _kinds(reader: Reader) -> set[str]:
    kinds = {name.kind for name in spans_of(reader).names}
    return kinds if reader.count("strands") else kinds - {"host"}


def _by_kind(reader: Reader) -> _Chosen:
    rgb = [
        _rgb(
            _KINDS.get(name.kind, ("", _OTHER))[1],
            _PALENESS[zlib.crc32(name.text.encode()) % len(_PALENESS)],
        )
        for name in spans_of(reader).names
    ]
    kinds = _kinds(reader)
    return dict(entry for kind, entry in _KINDS.items() if kind in kinds), rgb


def _by_name(reader: Reader) -> _Chosen:
    """Ranges hold other work, and would crowd it out, so they come last."""
    spans = spans_of(reader)
    whole = reduction.Window(0, spans.length, -(-spans.length // _SAMPLED_COLUMNS))
    pieces = reduction.pieces(reader, whole, spans.track_of)
    busy = np.bincount(pieces.name, pieces.busy, len(spans.names))
    ranked = sorted(
        range(1, len(spans.names)), key=lambda at: (spans.names[at].kind == "range", -busy[at])
    )
    rgb = [_rgb(_HOST)] + [_rgb(_OTHER)] * len(ranked)
    legend = {"host code": _HOST} if reader.count("strands") else {}
    for at, hue in zip(ranked, _HUES, strict=False):
        rgb[at] = _rgb(legend.setdefault(clip(spans.names[at].label, _LONGEST_IN_LEGEND), hue))
    return legend | ({"others": _OTHER} if ranked[len(_HUES) :] else {}), rgb


def _by_match(reader: Reader, wanted: str) -> _Chosen:
    is_found = [wanted.lower() in name.full.lower() for name in spans_of(reader).names]
    title = f"{'has' if any(is_found) else 'nothing has'} “{clip(wanted, 2 * _LONGEST_IN_LEGEND)}”"
    shades = _rgb(_OTHER), _rgb(charts.BLUE)
    return {title: charts.BLUE, "others": _OTHER}, [shades[found] for found in is_found]


def _rgb(colour: str, paleness: float = 0) -> tuple[int, ...]:
    return tuple(round(part + (255 - part) * paleness) for part in bytes.fromhex(colour[1:]))
