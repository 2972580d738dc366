"""Reads the options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from warplens.host.opencl.compiler.errors import InvalidOptions

_MATH = {
    "-cl-denorms-are-zero",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
}
_PASSED_ON = _MATH | {
    "-cl-single-precision-constant",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-mad-enable",
    "-w",
    "-Werror",
}
_STANDARDS = ("CL1.0", "CL1.1", "CL1.2")
_WITHOUT_EFFECT = re.compile(r"-g|-cl-(?:kernel-arg-info|strict-aliasing)|-cl-nv-[\w=-]+")
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|[^\s"])+""", re.DOTALL | re.ASCII)
_MACRO = re.compile(r"[A-Za-z_]\w*(?:\([\w\s,.]*\))?(?:=.*)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Options:
    flags: tuple[str, ...] = ()
    """For clang's front end."""
    optimises: bool = True
    makes_library: bool = False


def for_compiling(text: str) -> Options:
    flags, optimises = ["-cl-std=CL1.2"], True
    words: Iterator[str] = (word.replace('"', "") for word in _WORD.findall(text))
    for word in words:
        if word[:2] in ("-D", "-I"):
            value = word[2:] or next(words, "")
            if not value or (word[1] == "D" and not _MACRO.fullmatch(value)):
                raise InvalidOptions(f"error: {word[:2]} needs a name\n")
            flags.append(word[:2] + value)
        elif word in _PASSED_ON or word.removeprefix("-cl-std=") in _STANDARDS:
            flags.append(word)
        elif word == "-cl-opt-disable":
            optimises = False
        elif not _WITHOUT_EFFECT.fullmatch(word):
            raise InvalidOptions(f"error: unknown option {word}\n")
    return Options(tuple(flags), optimises)


def for_linking(text: str) -> Options:
    for word in (words := text.split()):
        if word not in _MATH | {"-create-library", "-enable-link-options"}:
            raise InvalidOptions(f"error: unknown option {word}\n")
    return Options(makes_library="-create-library" in words)
