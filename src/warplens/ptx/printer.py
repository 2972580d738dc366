"""Writes parsed PTX as text that ptxas accepts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from warplens.ptx.errors import PtxError
from warplens.ptx.lexicon import TYPE_SIZES
from warplens.ptx.model import (
    Address,
    Function,
    Group,
    Instruction,
    Integer,
    Label,
    Negated,
    Operand,
    Position,
    Real,
    Register,
    Signature,
    Special,
    Symbol,
    Variable,
)
from warplens.ptx.module import Module
from warplens.ptx.symbols import reachable

# `.loc` wants the name of each inlined function. The model keeps none, so all share this one.
_INLINED = "$L__inlined_function"
_NAMES_PER_LINE = 12


def format_instruction(instruction: Instruction) -> str:
    """One instruction with its guard and without its semicolon."""
    opcode = instruction.opcode
    operands = [o.name if type(o) is Register else format_operand(o) for o in instruction.operands]
    if "|" in opcode:
        opcode, *selectors = opcode.split("|")
        operands = list(map(_selected, operands, selectors))
    text = f"{opcode} {', '.join(operands)}" if operands else opcode
    return f"@{format_operand(instruction.guard)} {text}" if instruction.guard else text


def format_module(module: Module) -> str:
    """The whole module, with any edits to its functions. Debug sections are left out."""
    return _Printer(module, module.order).text()


def extract(module: Module, kernel: str) -> str:
    """A module that holds one kernel and just what it refers to.

    ptxas gives it the registers of the original, or fewer for `-G`, where the debug sections
    that are left out keep values alive.
    """
    if kernel not in module.functions:
        raise PtxError(module.name, 1, f"there is no kernel named {kernel}")
    return _Printer(module, reachable(module, kernel)).text()


def format_operand(operand: Operand) -> str:
    match operand:
        case Register() | Special():
            return operand.name
        case Integer():
            return str(operand.value)
        case Address(base, offset, coordinates):
            start = str(offset) if base is None else base.name + (f"+{offset}" if offset else "")
            return f"[{', '.join([start, *map(format_operand, coordinates)])}]"
        case Real(bits, width):
            return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
        case Symbol(name, offset, generic):
            return (f"generic({name})" if generic else name) + (f"+{offset}" if offset else "")
        case Group("|", items):
            return "|".join(map(format_operand, items))
        case Group(_, (Special(name), Special(), Special(), Integer())):
            return name.removesuffix(".x")
        case Group(mark, items):
            return mark + ", ".join(map(format_operand, items)) + ("}" if mark == "{" else ")")
        case Negated(register):
            return f"!{register.name}"
    return "_"


def _selected(operand: str, selector: str) -> str:
    sign, lanes = ("-", selector[1:]) if selector.startswith("-") else ("", selector)
    return f"{sign}{operand}.{lanes}" if lanes else sign + operand


def _string(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in match[0].encode(errors="replace"))

    return '"' + re.sub(r'[^ -~]|["\\]', escape, text) + '"'


def _pragmas(pragmas: tuple[str, ...]) -> list[str]:
    return [f".pragma {_string(pragma)};" for pragma in pragmas]


def _variable(variable: Variable) -> str:
    element = TYPE_SIZES[variable.type]
    is_array = variable.is_array or variable.size != element
    words = [
        variable.linkage and f".{variable.linkage}",
        f".{variable.space}",
        ".attribute(.managed)" if variable.managed else "",
        f".align {variable.align}" if is_array or variable.align != element else "",
        f".{variable.type}",
        variable.pointee,
        f"{variable.name}[{variable.size // element or ''}]" if is_array else variable.name,
    ]
    if values := ", ".join(_initial_values(variable)):
        words.append(f"= {{{values}}}" if is_array else f"= {values}")
    return " ".join(filter(None, words))


def _initial_values(variable: Variable) -> list[str]:
    data, size = variable.data, TYPE_SIZES[variable.type]
    if size == 1:
        values = list(map(str, data))
    else:
        form = {"f32": "0f{:08X}", "f64": "0d{:016X}"}.get(variable.type, "{}")
        words = (int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
        values = list(map(form.format, words))
    for relocation in variable.relocations:
        address = format_operand(relocation.symbol)
        masked = f"0xFF{'00' * relocation.shift}({address})"
        values[relocation.offset // size] = masked if relocation.size == 1 else address
    return values


def _signature(name: str, signature: Signature) -> str:
    results = ", ".join(map(_variable, signature.results))
    parameters = ", ".join(map(_variable, signature.parameters))
    text = f"({results}) {name}({parameters})" if results else f"{name}({parameters})"
    return f"{text} .noreturn" if signature.noreturn else text


def _header(function: Function, with_directives: bool = True) -> str:
    words = [
        function.linkage and f".{function.linkage}",
        ".entry" if function.is_kernel else ".func",
        _signature(function.name, function.signature),
    ]
    for name, values in function.directives.items() if with_directives else ():
        words += f".{name}", ", ".join(map(str, values))
    return " ".join(filter(None, words))


class _Printer:
    def __init__(self, module: Module, wanted: Iterable[str]) -> None:
        self._module, self._wanted = module, sorted(wanted, key=module.order.__getitem__)
        self._files: dict[str, int] = {}
        self._has_inlining = False

    def text(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        module = self._module
        names = [name for name in self._wanted if name in module.signatures]
        aliases = [name for name in names if name in module.aliases]
        functions = [
            module.functions[n] for n in names if n in module.functions and n not in module.aliases
        ]
        defined = {function.name: function for function in functions}

        yield ".version {}.{}".format(*module.version)
        yield f".target {', '.join([module.target, *module.options])}"
        yield ".address_size 64"
        yield from _pragmas(module.pragmas)
        yield ""
        # Anything may refer to any function, so all are declared ahead.
        for name in names:
            function = defined.get(name) or module.header(name)
            yield _header(function, with_directives=not function.is_kernel) + ";"
        for variable in self._variables():
            yield _variable(variable) + ";"
        for function in functions:
            yield ""
            yield from self._function(function)
        for alias in aliases:
            yield f".alias {alias}, {module.aliases[alias]};"
        for path, number in self._files.items():
            yield f".file {number} {_string(path)}"
        if self._has_inlining:
            yield f".section .debug_str\n{{\n{_INLINED}:\n.b8 63, 0\n}}"
        if "debug" in module.options:  # ptxas insists on these, and is content with empty ones.
            yield ".section .debug_info {}\n.section .debug_abbrev {}"

    def _variables(self) -> Iterator[Variable]:
        """In order. One whose address is needed earlier is also declared ahead, as `.extern`."""
        variables = self._module.variables
        declared = set()
        for name in filter(variables.__contains__, self._wanted):
            for needed in (relocation.symbol.name for relocation in variables[name].relocations):
                if needed in variables and needed not in declared:
                    declared.add(needed)
                    yield replace(variables[needed], linkage="extern", data=b"", relocations=())
            if name not in declared or variables[name].linkage != "extern":
                declared.add(name)
                yield variables[name]

    def _function(self, function: Function) -> Iterator[str]:
        yield _header(function)
        yield from _pragmas(function.pragmas)
        yield "{"
        yield from (f"\t{line};" for line in _declarations(function))
        positions: tuple[Position, ...] = ()
        for statement in function.body:
            if isinstance(statement, Label):
                yield f"{statement.name}:"
                continue
            if statement.pragmas:
                yield from _pragmas(statement.pragmas)
            if statement.positions != positions:
                positions = statement.positions
                yield from self._locations(positions)
            yield f"\t{format_instruction(statement)};"
        yield "}"

    def _locations(self, positions: tuple[Position, ...]) -> Iterator[str]:
        caller = ""
        for file, line, column in reversed(positions):
            place = f"{self._files.setdefault(file, len(self._files) + 1)} {line} {column}"
            yield f"\t.loc {place}{caller}"
            self._has_inlining |= bool(caller)
            caller = f", function_name {_INLINED}, inlined_at {place}"


def _declarations(function: Function) -> Iterator[str]:
    signature = function.signature
    parameters = {parameter.name for parameter in signature.results + signature.parameters}
    by_type = defaultdict(list)
    for name, type_ in function.registers.items():
        if name not in parameters:
            by_type[type_].append(name)
    for type_, names in by_type.items():
        for start in range(0, len(names), _NAMES_PER_LINE):
            yield f".reg .{type_} {', '.join(names[start : start + _NAMES_PER_LINE])}"
    yield from map(_variable, function.variables.values())
    for name, prototype in function.prototypes.items():
        yield f"{name}: .callprototype {_signature('_', prototype)}"
    labels = {statement.name for statement in function.body if isinstance(statement, Label)}
    for name, targets in function.targets.items():
        kind = "branchtargets" if labels.issuperset(targets) else "calltargets"
        yield f"{name}: .{kind} {', '.join(targets)}"
