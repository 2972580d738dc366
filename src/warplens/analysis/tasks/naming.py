"""Finds the target that a user means."""

import difflib
import posixpath
import re
from collections.abc import Callable, Iterator

from warplens.analysis.tasks.targets import Target, Targets
from warplens.errors import WarplensError
from warplens.trace.names import demangle, shorten

_MOST_SUGGESTED = 6
_LONGEST_COMPARED = 200
_PLACE = re.compile(r"(.+?)\s*:\s*(\d{1,9})")
_STRETCH = re.compile(r"(.+?)\s*\.\.(?!/)\s*(.+?)(?:\s*@\s*([^@]+))?")
_KIND = re.compile(r"(region|site|kernel|copy|call|stretch):\s*(.+)", re.DOTALL)


class TargetError(WarplensError):
    pass


def find(targets: Targets, text: str) -> Target:
    known = targets.all()
    found = _matches(known, text.strip())
    if not found and (prefixed := _KIND.fullmatch(text.strip())):
        found = _matches([target for target in known if target.kind == prefixed[1]], prefixed[2])
    if len(found) == 1:
        return found[0]
    if found:
        raise TargetError(
            f"{text!r} could be any of {len(found)} targets. Choose one:{_listed(known, found)}"
        )
    if around := [target for target in known if _encloses(target, text.strip())]:
        raise TargetError(
            f"nothing is spawned at {text!r}. For serial code there, name the stretch between the "
            f"spawns around it:{_listed(known, around)}"
        )
    nearest = _nearest(known, text.strip())
    raise TargetError(
        f"the trace has no region, spawn site, kernel or stretch {text!r}. "
        + (f"The nearest are:{_listed(known, nearest)}" if nearest else "It has none at all.")
    )


def spelling(known: list[Target], target: Target) -> str:
    """What to type for a target: its name, and its kind too if another has that name."""
    is_shared = any(target.name in (t.name, t.full_name) and t is not target for t in known)
    return f"{target.kind}:{target.name}" if is_shared else target.name


def _matches(known: list[Target], text: str) -> list[Target]:
    for test in _tests(text):
        if found := list(filter(test, known)):
            return found
    return []


def _tests(text: str) -> Iterator[Callable[[Target], bool]]:
    """The strictest first."""
    yield lambda target: text in (target.name, target.full_name)
    yield lambda target: target.kind == "site" and _is_at(target, text)
    yield lambda target: _is_at(target, text)
    if stretch := _STRETCH.fullmatch(text):
        ends = stretch.groups()
        yield lambda target: bool(target.bounds) and all(map(_is_bound, target.bounds, ends))
    plain = _plain(demangle(text))
    yield lambda target: plain in map(_plain, _aliases(target))
    yield lambda target: plain.lower() in (_plain(name).lower() for name in _aliases(target))


def _is_at(target: Target, text: str) -> bool:
    """Either path may be the end of the other, as a program may record a relative one."""
    place = _PLACE.fullmatch(text)
    if not place or not target.file or target.line != int(place[2]):
        return False
    given, own = (
        "/" + re.sub(r"^(\.\./|/)+", "", posixpath.normpath(path))
        for path in (place[1], target.file)
    )
    return own.endswith(given) or (not posixpath.isabs(target.file) and given.endswith(own))


def _is_bound(site: Target | None, text: str | None) -> bool:
    if site is None or text is None:
        return site is None and text in (None, "start", "end")
    return text == site.name or _is_at(site, text)


def _encloses(target: Target, text: str) -> bool:
    """Whether it is a stretch between two spawns in one file, with the line `text` between them."""
    place = _PLACE.fullmatch(text)
    if not place or not target.bounds:
        return False
    first, last = (
        site.line if site and _is_at(site, f"{place[1]}:{site.line}") else None
        for site in target.bounds[:2]
    )
    return bool(first and last and first < int(place[2]) < last)


def _aliases(target: Target) -> list[str]:
    """For a kernel, its name with less and less of its signature."""
    name = target.full_name
    if target.kind != "kernel":
        return [name]
    qualified = shorten(name, len(name))
    bare = qualified.partition("<")[0]
    scope = len(bare) - len(bare.rpartition("::")[2])
    return [name, shorten(name), shorten(name, 0), qualified, bare, qualified[scope:], bare[scope:]]


def _plain(name: str) -> str:
    return "".join(name.split())


def _nearest(known: list[Target], text: str) -> list[Target]:
    place, wanted = _PLACE.fullmatch(text), text.lower()[:_LONGEST_COMPARED]

    def distance(target: Target) -> float:
        if place and target.line and _is_at(target, f"{place[1]}:{target.line}"):
            return -2 - 1 / (1 + abs(target.line - int(place[2])))
        name = target.name.lower()[:_LONGEST_COMPARED]
        likeness = difflib.SequenceMatcher(None, wanted, name).ratio()
        return -likeness - (wanted in target.full_name.lower())

    return sorted(known, key=distance)[:_MOST_SUGGESTED]


def _listed(known: list[Target], targets: list[Target]) -> str:
    lines = [f"\n  {spelling(known, t)}  ({t.kind})" for t in targets[:_MOST_SUGGESTED]]
    hidden = len(targets) - len(lines)
    return "".join(lines) + (f"\n  and {hidden:,} more" if hidden else "")
