"""Finds the machine code in each kind of file that `warplens sass` takes."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from warplens import ptx, sass
from warplens.cli.code_file import Form, open_code
from warplens.errors import WarplensError
from warplens.host import fatbinary
from warplens.host.embedded import Embedded, target_of
from warplens.probe.sass import Kernel
from warplens.probe.sass.compilation import compiled_file
from warplens.view import machine_code
from warplens.view.machine_code import Listing

Part = Callable[[], Iterable[Listing]]
"""Lists some kernels. If it fails, the other parts may not."""


class Choice(NamedTuple):
    takes: Callable[[str], bool]
    """Is asked about a kernel's mangled name."""
    arch: str | None


def parts(path: Path, choice: Choice) -> Iterator[Part]:
    if path.is_dir():
        yield from _of_trace(path, choice)
        return
    with open_code(path) as file:
        if file.form is Form.CUBIN:
            yield functools.partial(_of_lone_cubin, file.read(), str(path), choice)
        elif file.form is Form.BINARY:
            yield from _of_binary(file.stream, path, choice)
        elif file.form is Form.TEXT and b".version" in (text := file.read()):
            yield functools.partial(_of_ptx, text, str(path), choice)
        else:
            raise WarplensError(
                f"{path} is not a cubin, a fat binary, a program, PTX or a trace. "
                "Compile source code first, as with `nvcc -cubin -lineinfo`."
            )


def _of_lone_cubin(content: bytes, name: str, choice: Choice) -> Iterator[Listing]:
    cubin = sass.Cubin(content, name)
    if choice.arch and choice.arch.rstrip("af") != f"sm_{cubin.architecture}":
        raise WarplensError(
            f"{name} is machine code for sm_{cubin.architecture}, not {choice.arch}. "
            "Leave out --arch, or give its PTX."
        )
    return _of_cubin(cubin, choice)


def _of_cubin(cubin: sass.Cubin, choice: Choice) -> Iterator[Listing]:
    names = list(filter(choice.takes, cubin.kernels))
    routines = sass.disassemble(cubin, names)
    for name in names:
        yield machine_code.listing(Kernel(cubin, name, routines), is_compiled=False)


def _of_ptx(content: bytes, name: str, choice: Choice) -> Iterator[Listing]:
    module = ptx.Module(content.decode("utf-8", "replace"), name)
    if names := list(filter(choice.takes, module.kernels)):
        for kernel in compiled_file(module, names, choice.arch or module.target):
            yield machine_code.listing(kernel, is_compiled=True)


def _of_binary(file: BinaryIO, path: Path, choice: Choice) -> Iterator[Part]:
    def listings(image: fatbinary.Image) -> Iterator[Listing]:
        name = f"the code for {target_of(image)} in {path}"
        with _blaming(path):
            content = embedded.content(image)
        if image.is_ptx:
            return _of_ptx(content, name, choice)
        return _of_cubin(sass.Cubin(content, name), choice)

    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        raise WarplensError(f"{path} is a binary, which must be a plain file and not a pipe.")
    with _blaming(path):
        embedded = Embedded(file)
    if not embedded.targets:
        raise WarplensError(f"{path} holds no CUDA code. It may be in a library that it loads.")
    if not any(embedded.chosen(None)):
        raise WarplensError(
            f"{path} has neither machine code nor PTX. If it was compiled for link-time "
            "optimisation, list the program that it is linked into."
        )
    if not (chosen := list(embedded.chosen(choice.arch))):
        raise WarplensError(
            f"{path} has no code for {choice.arch}, but for {', '.join(embedded.targets)}."
        )
    return (functools.partial(listings, image) for image in chosen)


def _of_trace(path: Path, choice: Choice) -> Iterator[Part]:
    from warplens.analysis.trace import open_reader

    def listings(kernel_id: int, level: str) -> list[Listing]:
        if level == "sass":
            return [machine_code.recorded(reader, kernel_id)]
        kernel = machine_code.of_trace(reader, kernel_id, choice.arch)
        return [machine_code.listing(kernel, is_compiled=True)]

    with contextlib.closing(open_reader(path)) as reader:
        for row in machine_code.kernels_of(reader):
            if choice.takes(row["mangled"] or row["kernel"]):
                yield functools.partial(listings, row["kernel_id"], row["level"])


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except WarplensError as error:
        raise WarplensError(f"cannot list {path}: {error}") from None
