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


@click.command(cls=arguments.TakesProbes)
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
    for given in source, *map(Path, probes):
        if output and output.exists() and given.exists() and output.samefile(given):
            raise WarplensError(
                f"{output} is an input, so it is never replaced. Choose another -o."
            )
    try:
        content = source.read_bytes()
    except OSError as error:
        raise WarplensError(f"cannot read {source}: {error.strerror}") from None
    is_cubin = content.startswith(b"\x7fELF") or source.suffix.lower() == ".cubin"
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
    say(sass.UNTRIED)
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
