"""The probes that a user has asked for."""

import os
from collections.abc import Iterable
from pathlib import Path

from warplens.probe import loading
from warplens.probe.core import Probe


def load_all(specifications: Iterable[str | os.PathLike[str]]) -> list[Probe]:
    """Each probe once, in order, and under a name that no other has."""
    probes: dict[str, Probe] = {}
    seen: set[str] = set()
    for given in (os.fspath(each) for each in specifications):
        identity = os.path.realpath(given) if Path(given).is_file() else given.lower()
        if identity == "none" or identity in seen:
            continue
        seen.add(identity)
        probe = loading.load(given)
        names = probe.name, Path(probe.file).name, probe.file, f"{probe.name}#{len(probes) + 1}"
        probe.name = next(name for name in names if name not in probes)
        probes[probe.name] = probe
    return list(probes.values())
