"""`warplens instrument`."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.errors import WarplensError


@click.command(cls=arguments.TakesProbes)
@click.argument("source", type=arguments.PATH, metavar="KERNEL.ptx")
@arguments.probes
@click.option(
    "-o",
    "--output",
    type=arguments.PATH,
    metavar="OUT",
    help="The PTX file to write [default: standard output]",
)
def instrument(source: Path, probes: Sequence[str], output: Path | None) -> None:
    """Write a PTX file with probes in all of its kernels.

    A function that several kernels call is rewritten once, as part of the first for which a probe
    has code there.
    """
    if not probes:
        raise WarplensError("name a probe with --probe. `warplens probes` lists the bundled ones.")
    for given in source, *map(Path, probes):
        if output and output.exists() and given.exists() and output.samefile(given):
            raise WarplensError(
                f"{output} is an input, so it is never replaced. Choose another -o."
            )
    with contextlib.redirect_stdout(sys.stderr):  # probes may print
        text = _rewritten(source, probes)
    if output is None:
        sys.stdout.write(text)
        return
    try:
        output.write_text(text, "utf-8")
    except OSError as error:
        raise WarplensError(f"cannot write {output}: {error.strerror}") from None


def _rewritten(source: Path, specifications: Sequence[str]) -> str:
    from warplens import ptx
    from warplens.host.probing.choice import load_all
    from warplens.host.probing.probes import Probes
    from warplens.probe import core
    from warplens.probe.core.layout import CONTEXT

    try:
        content = source.read_bytes()
    except OSError as error:
        raise WarplensError(f"cannot read {source}: {error.strerror}") from None
    if content.startswith(b"\x7fELF") or source.suffix.lower() in (".cubin", ".cu"):
        raise WarplensError(
            f"{source} is not PTX, and instrumenting a cubin or a source file is not supported. "
            "Make PTX with `nvcc -ptx -lineinfo`."
        )
    module = ptx.Module(content.decode("utf-8", "replace"), str(source))
    if CONTEXT in module.variables:
        raise WarplensError(
            f"{source} has probes in it already. Instrument the original, with all of them at once."
        )
    if not module.kernels:
        raise WarplensError(f"{source} has no kernel to instrument.")
    kernels = [core.Kernel(module, name) for name in module.kernels]
    probes = Probes(load_all(specifications))
    for kernel in kernels:
        for probe in probes.all:
            if problem := probes.call(probe, probe.callbacks.load, kernel):
                raise problem.error
    return core.instrument(kernels, probes.all).module.text if probes.all else module.text
