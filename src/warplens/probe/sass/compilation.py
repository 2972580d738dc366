"""The machine code of kernels of PTX, with each instruction tied to its origin."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from warplens import ptx, sass
from warplens.probe import core
from warplens.probe.sass.inspection import Function, Kernel


def compiled(kernel: core.Kernel, arch: str) -> Kernel:
    """It is printed afresh, so that a line of the text is one instruction, of whichever file."""
    text = ptx.extract(kernel.module, kernel.mangled)
    printed = core.Kernel(ptx.Module(text, kernel.module.name), kernel.mangled)
    originals = {function.mangled: function.instructions for function in kernel.functions}
    origins = {
        copy.syntax.line: original
        for function in printed.functions  # without those that only a pointer can reach
        for copy, original in zip(function.instructions, originals[function.mangled], strict=True)
    }
    cubin = sass.assemble(text, arch, kernel.name)
    routines = sass.disassemble(cubin, [kernel.mangled], is_kept=True)
    return _tied(Kernel(cubin, kernel.mangled, routines), origins)


def compiled_file(module: ptx.Module, names: Sequence[str], arch: str) -> Iterator[Kernel]:
    """As it is written. Instructions that share a line cannot be told apart, and are no origins."""
    cubin = sass.assemble(module.text, arch, module.name)
    routines = sass.disassemble(cubin, names, is_kept=True)
    for name in names:
        instructions = core.Kernel(module, name).instructions
        counts = Counter(each.syntax.line for each in instructions)
        origins = {each.syntax.line: each for each in instructions if counts[each.syntax.line] == 1}
        yield _tied(Kernel(cubin, name, routines), origins)


def _tied(kernel: Kernel, origins: Mapping[int, core.Instruction]) -> Kernel:
    for function in kernel.functions:
        assert isinstance(function, Function)
        function.origins = origins
    return kernel
