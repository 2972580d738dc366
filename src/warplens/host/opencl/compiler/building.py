"""The steps behind `clBuildProgram`, `clCompileProgram` and `clLinkProgram`."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from warplens.architectures import Architecture
from warplens.host.opencl import builtins
from warplens.host.opencl.compiler import backend, frontend, sources, toolchain
from warplens.host.opencl.compiler.binary import Binary, Stage
from warplens.host.opencl.compiler.caching import cached
from warplens.host.opencl.compiler.errors import BuildFailure, NoCompiler
from warplens.host.opencl.compiler.options import Options, for_compiling, for_linking
from warplens.host.opencl.compiler.sources import Source, Unit

_MAY_NAME_A_FILE = re.compile(r"include|#\s*(?:line|\d)")


def is_available() -> bool:
    try:
        toolchain.find()
    except NoCompiler:
        return False
    return True


@functools.cache
def version() -> str:
    """Changes with clang, libclc, our built-ins and this package."""
    identity = toolchain.find().identity if is_available() else ""
    digest = hashlib.sha256(repr((identity, builtins.version())).encode())
    for module in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(module.read_bytes())
    return digest.hexdigest()[:12]


def check_options(options: str) -> None:
    for_compiling(options)


def build(source: Source, options: str, architecture: Architecture) -> Binary:
    chosen, unit = for_compiling(options), sources.placed(source)

    def make() -> tuple[Binary, set[Path]]:
        made, files = frontend.translate(unit, chosen, architecture)
        return backend.generate(made, architecture), files

    return cached(_key(Stage.EXECUTABLE, unit, chosen, architecture), make)


def compile_object(source: Source, options: str, architecture: Architecture) -> Binary:
    chosen, unit = for_compiling(options), sources.placed(source)
    key = _key(Stage.OBJECT, unit, chosen, architecture)
    return cached(key, lambda: frontend.translate(unit, chosen, architecture))


def link(inputs: Sequence[Binary], options: str, architecture: Architecture) -> Binary:
    chosen = for_linking(options)
    if not inputs or not all(each.objects for each in inputs):
        raise BuildFailure("error: only compiled objects and libraries can be linked\n")
    library = Binary(
        Stage.LIBRARY,
        inputs[0].name,
        ptx="",
        kernels={},
        log="",
        objects=tuple(code for each in inputs for code in each.objects),
        texts={path: text for each in inputs for path, text in each.texts.items()},
        optimises=all(each.optimises for each in inputs),
        most_registers=min(filter(None, (each.most_registers for each in inputs)), default=None),
    )
    if chosen.makes_library:
        return library
    key = version(), library, architecture.name
    return cached(key, lambda: (backend.generate(library, architecture), ()))


def _key(stage: Stage, unit: Unit, options: Options, architecture: Architecture) -> object:
    if not any(map(_MAY_NAME_A_FILE.search, unit.texts.values())):
        unit = dataclasses.replace(unit, folder=Path())
    return version(), stage, unit, options, architecture.name
