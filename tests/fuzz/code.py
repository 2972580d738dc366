"""Device code in all its forms, and the files that users write about it."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from tests.engine import kernels as engine_kernels
from tests.fuzz.literals import ROOT, literals
from tests.ptx import snippets
from warplens import engine, ptx, sass, suppressions, toolkit
from warplens.errors import WarplensError
from warplens.host import images
from warplens.host.embedded import Embedded
from warplens.host.recording import listing
from warplens.probe import core, lynx

_DEMO = ROOT / "src" / "warplens" / "demo" / "demo.ptx"
_PART = ROOT / "tests" / "programs" / "runtime" / "linked_part.cu"
_PROBED = engine_kernels.source("ld.global.u32 %r1, [%mine]; @%p1 bra end; bar.sync 0; end:")


def read_ptx(data, _):
    """Each `.version` begins a file to link. What was read must be read again from its print."""
    module = images.link(images.within(data, 80))
    for function in module.functions.values():
        ptx.merges(ptx.ControlFlow(function), module.variables)
    for name in module.kernels:
        ptx.extract(module, name)
    printed = ptx.format_module(module)
    try:
        ptx.format_module(ptx.Module(printed))
    except WarplensError as error:
        raise AssertionError(f"the print cannot be read: {error}") from None


def load_ptx(data, _):
    module = ptx.Module(data.decode(errors="replace"))
    loaded = engine.Device(1).load(module)
    for name in module.kernels:
        kernel = loaded.kernel(name)
        list(listing.describe(kernel, listing.locate(kernel)))


def modules():
    texts = [_DEMO.read_text()]
    for text in literals("tests/ptx/test_*.py", ";"):
        texts += [text, snippets.PREAMBLE + text, snippets.source(text), snippets.source("", text)]
    valid = _readable(texts)
    return valid + [first + second for first, second in zip(valid[::4], valid[1::4], strict=False)]


def kernels():
    return _readable(map(engine_kernels.source, literals("tests/engine/**/test_*.py", ";")))


def _readable(texts):
    found = []
    for text in texts:
        with contextlib.suppress(WarplensError):
            ptx.format_module(ptx.Module(text))
            found.append(text.encode())
    return found


def read_fat_binary(data, folder):
    with contextlib.suppress(WarplensError):
        images.within(data, 80)
    (folder / "app").write_bytes(data or b"\0")
    with (folder / "app").open("rb") as file:
        embedded = Embedded(file)
    for arch in None, "sm_90":
        list(map(embedded.content, embedded.chosen(arch)))


def fat_binaries():
    modes = ("none", "speed", "size")
    return [_compiled("-c"), *(_compiled("-fatbin", f"--compress-mode={m}") for m in modes)]


def read_cubin(data, _):
    cubin = sass.Cubin(data)
    for section in cubin.sections:
        cubin.relocations(section)
    cubin.to_bytes()


def cubins():
    return [_compiled("-cubin", "-lineinfo"), _compiled("-cubin", "-rdc=true")]


def _compiled(*flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        command = [*toolkit.nvcc_command(), "-arch=sm_90", *flags, _PART, "-o", output]
        subprocess.run(command, check=True)
        return output.read_bytes()


def read_lynx(data, folder):
    (folder / "probe.c").write_bytes(data)
    probe = lynx.load(folder / "probe.c")
    ptx.format_module(core.instrument([core.Kernel(ptx.Module(_PROBED), "k")], [probe]).module)


def specifications():
    examples = [path.read_bytes() for path in sorted(ROOT.glob("examples/lynx/*.c"))]
    texts = literals("tests/probe/lynx/test_*.py", ";")
    start = "ON_INSTRUCTION:\n{ unsigned long t = threadIndexX(), r, i = 1; "
    whole = [text if "ON_" in text else f"{start}{text} }}" for text in texts]
    return examples * 8 + list(map(str.encode, whole))


def read_suppressions(data, folder):
    (folder / "known").write_bytes(data)
    for entry in suppressions.load([folder / "known"]):
        entry.matches("race", "void reduce<int>(int*)", [("src/sum.cu", 12), (None, None)])


def suppression_files():
    return map(str.encode, literals("tests/host/checking/test_suppressions.py", "race "))
