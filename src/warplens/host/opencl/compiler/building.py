"""From source to objects, and from objects to PTX."""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from warplens import ptx
from warplens.architectures import Architecture
from warplens.host.opencl.compiler import signatures, sources, toolchain
from warplens.host.opencl.compiler.binary import Binary, Stage
from warplens.host.opencl.compiler.errors import NoCompiler
from warplens.host.opencl.compiler.options import for_compiling, for_linking
from warplens.host.opencl.compiler.sources import Source

_LINES = ["-gline-directives-only", "-fno-dwarf-directory-asm"]


def is_available() -> bool:
    try:
        toolchain.find()
    except NoCompiler:
        return False
    return True


def version() -> str:
    identity = toolchain.find().identity if is_available() else ""
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def check_options(options: str) -> None:
    for_compiling(options)


def build(source: Source, options: str, architecture: Architecture) -> Binary:
    return link([compile_object(source, options, architecture)], "", architecture)


def compile_object(source: Source, options: str, architecture: Architecture) -> Binary:
    tools, home = toolchain.find(), sources.home(source)
    flags = [
        *tools.flags(architecture),
        *_LINES,
        *for_compiling(options).flags,
        "-cl-kernel-arg-info",
    ]
    flags += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(tools.libclc)]
    flags += ["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-x", "cl"]
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in source.headers.items():
            Path(scratch, Path(name).name).write_bytes(text)
        text = f'#line 1 "{home}"\n'.encode() + source.text
        ir, log = tools.run([f"-I{scratch}", *flags], text, source.folder)
    code = ir.decode().replace("\ndefine available_externally ", "\ndefine linkonce_odr ")
    return Binary(Stage.OBJECT, home.name, "", {}, log, (code,))


def link(inputs: Sequence[Binary], options: str, architecture: Architecture) -> Binary:
    tools, name = toolchain.find(), inputs[0].name
    objects = tuple(each for binary in inputs for each in binary.objects)
    if for_linking(options).makes_library:
        return Binary(Stage.LIBRARY, name, "", {}, "", objects)
    flags = [*tools.flags(architecture), *_LINES, "-x", "ir"]
    with tempfile.TemporaryDirectory() as scratch:
        others = []
        for index, each in enumerate(objects[1:]):
            path = Path(scratch, f"{index}.bc")
            path.write_bytes(tools.run([*flags, "-c", "-emit-llvm"], each.encode())[0])
            others += ["-Xclang", "-mlink-bitcode-file", "-Xclang", str(path)]
        ir, _ = tools.run([*flags, *others, "-O2", "-S", "-emit-llvm"], objects[0].encode())
    text, _ = tools.run([*flags, "-O2", "-Xclang", "-disable-llvm-passes", "-S"], ir)
    code = re.sub(r"(?m)^\$L__tmp\d+:\n", "", text.decode())
    kernels = signatures.entries(ir.decode(), ptx.Module(code, name))
    return Binary(Stage.EXECUTABLE, name, code, kernels, "".join(each.log for each in inputs))
