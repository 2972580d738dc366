"""Reads the options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from warplens.host.opencl.compiler.errors import InvalidOptions

_FUSING = "-ffp-contract=fast"  # or else only within one expression
_UNSAFE = [_FUSING, "-cl-unsafe-math-optimizations"]
# LLVM would make any use of INFINITY undefined, which programs get away with on a GPU. So the
# promise that values are finite is left unused.
_MATH = {
    "-cl-denorms-are-zero": ["-Xclang", "-fdenormal-fp-math-f32=preserve-sign"],
    "-cl-finite-math-only": [],
    "-cl-no-signed-zeros": ["-cl-no-signed-zeros"],
    "-cl-unsafe-math-optimizations": _UNSAFE,
    "-cl-fast-relaxed-math": [*_UNSAFE, "-D__FAST_RELAXED_MATH__"],
    "-cl-mad-enable": [_FUSING],
}
_PASSED_ON = {"-cl-single-precision-constant", "-cl-fp32-correctly-rounded-divide-sqrt", "-w"}
_MISSPELT = {"-cl-no-signed-zeroes": "-cl-no-signed-zeros"}  # in the specification itself
_STANDARDS = ("CL1.0", "CL1.1", "CL1.2")
_LATER_STANDARDS = ("CL2.0", "CL3.0")
_WARNING = re.compile(r"-W[a-z][a-z\d+=-]+")
_WITHOUT_EFFECT = re.compile(
    r"""-g | -O[1-5s]? | -save-temps(?:=.*)? | -f(?:no-)?bin-[a-z]+
      | -cl-(?:kernel-arg-info|strict-aliasing|uniform-work-group-size|no-subgroup-ifp)
      | -(?:cl-)?nv-[\w=.-]+ | -cl-(?:intel|arm)-[\w=.-]+""",
    re.VERBOSE | re.ASCII,
)
_WITH_VALUE = re.compile(r"(-[DUI])(.*)|(-cl-nv-(?:maxrregcount|opt-level|arch))(?:=(.*))?", re.S)
_NAME = r"(?!\d)[\w$]+"
_DEFINITION = re.compile(rf"{_NAME}(?:\([\w\s,.$]*\))?(?:=.*)?")
_FEWEST_REGISTERS, _MOST_REGISTERS = 24, 255

_WORD = re.compile(r"""(?:\\[\s"']|"(?:\\"|[^"])*+"|'(?:\\'|[^'])*+'|[^\s"])+|\S""", re.ASCII)
_QUOTING = re.compile(r"""\\([\s"'])|"((?:\\"|[^"])*+)"|('(?:\\'|[^'])*+')""", re.ASCII)
_CHARACTER = re.compile(r"'(?:[^\\]|\\[^x\d]|\\x?[\da-fA-F]{1,3})'")


@dataclass(slots=True)
class Options:
    flags: list[str] = field(default_factory=list)
    """For clang's front end."""
    folders: list[str] = field(default_factory=list)
    """Those of `-I`."""
    standard: str = "CL1.2"
    optimises: bool = True
    most_registers: int | None = None
    makes_library: bool = False
    warnings: str = ""


def for_compiling(text: str) -> Options:
    options, words = Options(), _words(text)
    for word in words:
        if found := _WITH_VALUE.fullmatch(word):
            _take_value(options, found[1] or found[3], found[2] or found[4] or next(words, ""))
        elif word.startswith("-cl-std="):
            _take_standard(options, word.removeprefix("-cl-std="))
        elif word in ("-cl-opt-disable", "-O0"):
            options.optimises = False
        elif word in _MATH:
            options.flags += _MATH[word]
        elif word in _PASSED_ON or _WARNING.fullmatch(word):
            options.flags.append(word)
        elif not _WITHOUT_EFFECT.fullmatch(word):
            raise InvalidOptions(f"error: unknown build option {word!r}\n")
    if "-w" in options.flags:
        options.warnings = ""
    return options


def for_linking(text: str) -> Options:
    """The options on arithmetic only give leave to be less exact, and so may be left unused."""
    words = list(_words(text))
    for word in words:
        is_known = word in _MATH or word in ("-create-library", "-enable-link-options")
        if not is_known and not _WITHOUT_EFFECT.fullmatch(word):
            raise InvalidOptions(f"error: unknown link option {word!r}\n")
    if "-enable-link-options" in words and "-create-library" not in words:
        raise InvalidOptions("error: -enable-link-options needs -create-library\n")
    return Options(makes_library="-create-library" in words)


def _take_value(options: Options, name: str, value: str) -> None:
    if not value:
        raise InvalidOptions(f"error: {name} needs a value\n")
    if name == "-I":
        options.folders.append(value)
    elif name in ("-D", "-U"):
        if not re.fullmatch(_DEFINITION if name == "-D" else _NAME, value):
            raise InvalidOptions(f"error: {name} needs the name of a macro, not {value!r}\n")
        options.flags.append(name + value)
    elif name == "-cl-nv-maxrregcount":
        if not re.fullmatch(r"[0-9]{1,9}", value):
            raise InvalidOptions(f"error: {name} needs a number, not {value!r}\n")
        limit = min(max(int(value), _FEWEST_REGISTERS), _MOST_REGISTERS)
        options.most_registers = limit if int(value) else None


def _take_standard(options: Options, name: str) -> None:
    if name.upper() in _STANDARDS:
        options.standard = name.upper()
    elif name.upper() in _LATER_STANDARDS:
        # Many programs ask for more than they use. What 1.2 lacks still fails by name.
        options.standard = _STANDARDS[-1]
        options.warnings = f"warning: the device has OpenCL C 1.2, which stands in for {name}\n"
    else:
        raise InvalidOptions(f"error: -cl-std takes {', '.join(_STANDARDS)}, not {name!r}\n")


def _words(text: str) -> Iterator[str]:
    """Quotes group as in a shell, but a backslash is special only before a quote or a space."""
    for word in _WORD.findall(text):
        if word == '"':
            raise InvalidOptions("error: a quote in the options is never closed\n")
        if "\0" in word:
            raise InvalidOptions("error: the options hold a null character\n")
        word = _QUOTING.sub(_unquoted, word)
        yield _MISSPELT.get(word, word)


def _unquoted(found: re.Match[str]) -> str:
    escaped, double, single = found.groups()
    if single:
        is_value = "=" in found.string[: found.start()]
        return single if is_value and _CHARACTER.fullmatch(single) else single[1:-1]
    return escaped or double.replace('\\"', '"')
