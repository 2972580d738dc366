"""`warplens instrument`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from warplens.cli import arguments
from warplens.cli.messages import say
from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens.probe.core import Kernel, Probe


@click.command(
    cls=arguments.TakesProbes,
    examples={
        "warplens instrument kernel.ptx --probe sectors": "See the code that a probe adds",
        "warplens instrument kernel.cubin --probe sectors -o probed.cubin": "Rewrite machine code",
    },
)
@click.argument("source", type=arguments.PATH, metavar="KERNEL.ptx|KERNEL.cubin")
@arguments.probes
@click.option(
    "-o",
    "--output",
    type=arguments.PATH,
    metavar="OUT",
    help="The file to write [default for PTX: standard output]",
)
def instrument(source: Path, probes: Sequence[str], output: Path | None) -> None:
    """Write a PTX file or a cubin with probes in all of its kernels.

    A function that several kernels call is rewritten once, as part of the first for which a probe
    has code there; in a cubin it stays as it is. Only cubins for sm_90 can be rewritten. The
    result is checked from its disassembly, but none has ever run on hardware.
    """
    if not probes:
        raise WarplensError("name a probe with --probe. `warplens probes` lists the bundled ones.")
    if output:
        _check_place(output, [source, *map(Path, probes)])
    content, is_cubin = _read(source)
    with contextlib.redirect_stdout(sys.stderr):  # probes may print
        if is_cubin:
            result = _rewritten_cubin(source, content, probes, is_kept=output is not None)
        else:
            result = _rewritten_ptx(source, content, probes)
    if output is None:
        sys.stdout.write("" if is_cubin else result.decode())
        return
    try:
        output.write_bytes(result)
    except OSError as error:
        raise WarplensError(f"cannot write {output}: {error.strerror}") from None


def _check_place(output: Path, inputs: Sequence[Path]) -> None:
    """Ahead of the work, which can take minutes."""
    if output.exists() and any(each.exists() and output.samefile(each) for each in inputs):
        raise WarplensError(f"{output} is an input, so it is never replaced. Choose another -o.")
    if output.is_dir():
        raise WarplensError(f"cannot write {output}: it is a folder.")
    if not output.parent.is_dir():
        raise WarplensError(f"cannot write {output}: there is no folder {output.parent}.")


def _read(source: Path) -> tuple[bytes, bool]:
    """Its content, and whether it is a cubin."""
    from warplens.cli.code_file import Form, open_code

    with open_code(source) as file:
        if file.form is Form.BINARY:
            raise WarplensError(
                f"{source} is a program, a library or a fat binary, not a cubin. Take its cubins "
                "out with `cuobjdump -xelf all`, or probe it as it runs, with `warplens run`."
            )
        if file.form is Form.OTHER:
            raise WarplensError(f"{source} is neither PTX nor a cubin.")
        return file.read(), file.form is Form.CUBIN


def _rewritten_ptx(source: Path, content: bytes, specifications: Sequence[str]) -> bytes:
    from warplens import ptx
    from warplens.probe import core
    from warplens.probe.core.layout import CONTEXT

    if source.suffix.lower() == ".cu":
        raise WarplensError(
            f"{source} is source code. Make PTX with `nvcc -ptx -lineinfo`, or a cubin with -cubin."
        )
    module = ptx.Module(content.decode("utf-8", "replace"), str(source))
    if CONTEXT in module.variables:
        raise _instrumented(source)
    kernels = [core.Kernel(module, name) for name in module.kernels]
    probes = _introduced(source, specifications, kernels)
    return (core.instrument(kernels, probes).module if probes else module).text.encode()


def _rewritten_cubin(
    source: Path, content: bytes, specifications: Sequence[str], *, is_kept: bool
) -> bytes:
    """A kernel that cannot be rewritten stays as it is, unless that is so of all."""
    from warplens import sass
    from warplens.probe import sass as probing
    from warplens.probe.sass.offline import instrument_all
    from warplens.sass.hazards import has_probes
    from warplens.timing.player import Progress

    cubin = sass.Cubin(content, str(source))
    routines = sass.disassemble(cubin)
    if any(map(has_probes, routines.values())):
        raise _instrumented(source)
    kernels = [probing.Kernel(cubin, name, routines) for name in cubin.kernels]
    probes = _introduced(source, specifications, kernels)
    if not any(probe.hooks for probe in probes):
        return content
    if not is_kept:
        raise WarplensError("a cubin is not text, so name a file for it with -o.")
    progress = Progress(say)
    try:
        rewritten = instrument_all(
            kernels, routines, probes, say, lambda step: progress.show(lambda: step)
        )
    except sass.Unsafe as refusal:
        raise WarplensError(f"{source} cannot be rewritten: {refusal}.") from None
    unchanged = f"the probes have code for no site in {source}, so the copy is unchanged."
    say(unchanged if rewritten == content else sass.UNTRIED)
    return rewritten


def _instrumented(source: Path) -> WarplensError:
    return WarplensError(
        f"{source} has probes in it already. Instrument the original, with all of them at once."
    )


def _introduced(
    source: Path, specifications: Sequence[str], kernels: Sequence[Kernel]
) -> list[Probe]:
    """The probes, once each has been shown the kernels."""
    from warplens.host.probing.choice import load_all
    from warplens.host.probing.probes import Probes

    if not kernels:
        raise WarplensError(f"{source} has no kernel to instrument.")
    probes = Probes(load_all(specifications))
    for kernel in kernels:
        for probe in probes.all:
            if problem := probes.call(probe, probe.callbacks.load, kernel):
                raise problem.error
    return probes.all
