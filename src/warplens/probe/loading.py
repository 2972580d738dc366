"""From what follows `--probe` to a probe."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from warplens.probe.core import Probe, ProbeError
from warplens.probe.python import script
from warplens.probe.python.mistakes import nearest

_BUNDLED = Path(__file__).with_name("bundled")
_WITH_OPTIONS = re.compile(r"(.+?):([^:=/]*(?:=.*)?)", re.DOTALL).fullmatch
_PLACING = """a .cu file holds functions, and a few lines of Python say where to call them:

    from warplens import probe

    tool = probe.cuda("{name}")

    @probe.before(kind="load", space="global")
    def on_load(at: probe.Site) -> None:
        tool.my_function(at.guard, at.address)

Save those beside it, and give that file to --probe"""


def bundled() -> list[tuple[str, str]]:
    """The name and the summary of each probe that comes with warplens."""
    files = _bundled_files().items()
    return [(name, script.summary(ast.parse(path.read_bytes()))) for name, path in files]


def load(spec: str) -> Probe:
    """A bundled probe's name or a file, with any options after it: `NAME:key=value,key=value`."""
    target, options = _split(spec)
    names, name = _bundled_files(), target.lower().replace("_", "-")
    if name in names:
        return script.load(names[name], name, options)
    path = Path(target).expanduser()
    try:
        path.open("rb").close()
    except FileNotFoundError:
        advice = nearest(name, names) or ". `warplens probes` lists the bundled ones"
        raise ProbeError(target, None, f"there is no such file or bundled probe{advice}") from None
    except OSError as error:
        raise ProbeError(target, None, f"the probe cannot be read: {error.strerror}") from None

    if path.suffix.lower() == ".py":
        return script.load(path, path.stem, options)
    if path.suffix.lower() in (".cu", ".cuh"):
        raise ProbeError(target, None, _PLACING.format(name=path.name))
    if options:
        raise ProbeError(target, None, "a Lynx specification takes no options")
    from warplens.probe import lynx

    return lynx.load(path)


def helpers(name: str, *functions: str) -> list[Callable[..., Any]]:
    """Some of a bundled probe's functions. Each writes its code at the site that it is given."""
    return script.helpers(_bundled_files()[name], *functions)


def _bundled_files() -> dict[str, Path]:
    return {path.stem.replace("_", "-"): path for path in sorted(_BUNDLED.glob("[a-z]*.py"))}


def _split(spec: str) -> tuple[str, dict[str, str]]:
    parts = _WITH_OPTIONS(spec)
    if not parts or os.path.exists(spec):  # noqa: PTH110, as Path raises for a long name
        return spec.strip(), {}
    target, options = parts[1].strip(), {}
    for pair in filter(str.strip, parts[2].split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise ProbeError(target, None, f"write the option {pair.strip()!r} as key=value")
        if key in options:
            raise ProbeError(target, None, f"the option {key} is given twice")
        options[key] = value
    return target, options
