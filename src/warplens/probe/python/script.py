"""Runs a probe's Python file."""

from __future__ import annotations

import ast
import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from warplens.probe.core import Callbacks, Probe, ProbeError
from warplens.probe.python import checks, rehearsal
from warplens.probe.python.draft import Draft
from warplens.probe.python.evaluator.functions import TREE, closure_of, evaluate
from warplens.probe.python.mistakes import Failure, located, nearest
from warplens.probe.python.site import Site

_numbers = itertools.count()


def summary(tree: ast.Module) -> str:
    return " ".join((ast.get_docstring(tree) or "").partition("\n\n")[0].split())


def load(path: Path, name: str, options: Mapping[str, str]) -> Probe:
    with _running(path, name, options) as (draft, _):
        _require_whole(draft)
        checks.check(draft)
        rehearsal.rehearse(draft.hooks)
    return draft.probe


def helpers(path: Path, *names: str) -> list[Callable[..., Any]]:
    """Functions of a probe that take a site first, for hooks that are written against the IR."""

    def at_a_site(function: FunctionType) -> Callable[..., Any]:
        closure = closure_of(function)
        assert closure
        return lambda site, *rest: evaluate(closure, site, Site(site), *rest)

    with _running(path, path.stem, {}) as (_, module):
        return [at_a_site(getattr(module, name)) for name in names]


@contextlib.contextmanager
def _running(
    path: Path, name: str, options: Mapping[str, str]
) -> Iterator[tuple[Draft, ModuleType]]:
    """Whatever goes wrong meanwhile is a mistake in the file."""
    file = str(path)
    if b"\0" in (data := path.read_bytes()):
        raise ProbeError(file, 1, "this is no text that Python can read. Save it as UTF-8")
    try:
        tree = ast.parse(data, file)
        code = compile(tree, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise ProbeError(file, error.lineno, f"{type(error).__name__}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise ProbeError(file, None, f"Python cannot read this file: {error}") from None

    draft = Draft(Probe(name, file, summary(tree)), options)
    module = ModuleType(f"warplens_probe_{next(_numbers)}")
    vars(module).update({"__file__": file, TREE: tree})
    try:
        with draft.open(), _importing_beside(path, module):
            exec(code, vars(module))
        yield draft, module
    except Failure as failure:
        raise failure.report() from None
    except (Exception, SystemExit) as error:
        raise located(error, file) from None


@contextlib.contextmanager
def _importing_beside(path: Path, module: ModuleType) -> Iterator[None]:
    """Modules beside the probe are its own, so the next probe to import one runs it anew."""
    folder, known = path.parent.absolute(), set(sys.modules)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - known:
            if Path(getattr(sys.modules[name], "__file__", None) or "/").parent == folder:
                del sys.modules[name]


def _require_whole(draft: Draft) -> None:
    probe = draft.probe
    for name in draft.given:
        if name not in draft.options:
            known = ", ".join(sorted(draft.options)) or "none"
            advice = nearest(name, draft.options) or f". It has {known}"
            raise ProbeError(probe.name, None, f"the probe has no option {name}{advice}")
    if not probe.hooks and probe.callbacks == Callbacks():
        raise ProbeError(
            probe.file,
            1,
            "the probe has no hook and no callback. Put @probe.before, @probe.on_launch_end or "
            "the like on a function",
        )
