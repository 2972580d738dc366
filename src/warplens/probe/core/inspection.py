"""A kernel's code as probes see it, before it runs."""

from __future__ import annotations

import contextlib
import enum
import itertools
import re
from dataclasses import dataclass, field
from functools import cached_property

from warplens import ptx
from warplens.ptx import matrices
from warplens.ptx.lexicon import TYPE_SIZES
from warplens.trace import demangle

CLASSES = {
    "load": "ld ldu ldmatrix",
    "store": "st stmatrix",
    "atomic": "atom red",
    "copy": "cp",
    "branch": "bra brx",
    "call": "call",
    "exit": "ret exit",
    "barrier": "bar barrier mbarrier",
    "fence": "membar fence",
    "collective": "shfl vote match redux elect movmatrix",
    "texture": "tex tld4 txq suld sust sured suq",
    "tensor": "mma wmma wgmma",
    "move": "mov cvt cvta selp slct prmt",
    "compare": "setp set testp",
    "logic": "and or xor not cnot lop3 shl shr shf bfe bfi bfind bmsk brev clz fns popc szext",
    "arithmetic": (
        "add addc sub subc mul mul24 mad mad24 madc fma div rem abs neg min max sad dp2a dp4a "
        "rcp sqrt rsqrt sin cos lg2 ex2 tanh copysign"
    ),
}
"""The mnemonics in each class. `memory`, `float` and `integer` are classes too."""
SPACES = ("global", "shared", "local", "const", "param", "generic")
HALVES = ("f16", "bf16")

_CLASS_OF = {mnemonic: name for name, listed in CLASSES.items() for mnemonic in listed.split()}
_TYPE = re.compile(r"pred|[bsuf]\d+(x2)?|bf16(x2)?|tf32|e\dm\d(x2)?").fullmatch


class Where(enum.StrEnum):
    """The kinds of site, in the order in which those at one place run."""

    KERNEL_ENTRY = "kernel_entry"
    FUNCTION_ENTRY = "function_entry"
    BLOCK_ENTRY = "block_entry"
    SEGMENT_ENTRY = "segment_entry"
    BEFORE = "before"
    BLOCK_EXIT = "block_exit"
    FUNCTION_EXIT = "function_exit"
    KERNEL_EXIT = "kernel_exit"
    AFTER = "after"


@dataclass(frozen=True)
class Operand:
    """One register, constant, address or name. Those in a vector are listed one by one."""

    text: str
    kind: str
    """`register`, `special`, `immediate`, `address` or `symbol`; in machine code also `constant`,
    `uniform` for a register of the whole warp's, and `stack` for R1."""
    type: str
    """The PTX type that its value is taken to have, such as `s32`, `f64` or `pred`."""
    is_result: bool
    syntax: ptx.Operand = field(repr=False, compare=False)

    @property
    def bits(self) -> int:
        return 1 if self.type == "pred" else 8 * TYPE_SIZES[self.type]


class Instruction:
    def __init__(self, syntax: ptx.Instruction, pc: int, block: Block) -> None:
        self.syntax = syntax
        self.pc = pc
        """Its index in the kernel and its callees, as in the `instructions` view."""
        self.block = block
        self.opcode = syntax.opcode
        """With its modifiers: `ld.global.v2.f32`."""
        self.name, *modifiers = syntax.opcode.partition("|")[0].split(".")
        """The mnemonic alone: `ld`."""
        self.modifiers = tuple(modifiers)
        self.is_guarded = syntax.guard is not None

    def __repr__(self) -> str:
        return f"<{self.pc}: {self.text}>"

    @property
    def text(self) -> str:
        return ptx.format_instruction(self.syntax)

    @property
    def offset(self) -> int | None:
        """In its section, if it is machine code."""
        return None

    @property
    def live(self) -> tuple[str, ...] | None:
        """In machine code, the registers whose values may yet be read as it starts."""
        return None

    @property
    def origin(self) -> Instruction | None:
        """In the machine code of `Kernel.sass`, the PTX instruction that it was compiled from."""
        return None

    @property
    def file(self) -> str | None:
        position = ptx.user_position(self.syntax.positions)
        return position.file if position else None

    @property
    def line(self) -> int | None:
        """The user's line, also for library code that was inlined there."""
        position = ptx.user_position(self.syntax.positions)
        return (position.line or None) if position else None

    @cached_property
    def types(self) -> tuple[str, ...]:
        """Those that its opcode names, in order."""
        return tuple(filter(_TYPE, self.modifiers))

    @cached_property
    def spaces(self) -> tuple[str, ...]:
        """The state spaces that it accesses, in the order of its addresses."""
        addresses = [o for o in self.syntax.operands if isinstance(o, ptx.Address)]
        if not addresses or not self._kinds & {"load", "store", "atomic", "copy", "barrier"}:
            return ()
        named = [s for word in self.modifiers if (s := word.partition("::")[0]) in SPACES]
        return tuple(named or ["generic"])

    @cached_property
    def classes(self) -> frozenset[str]:
        names = self._kinds
        if self.spaces:
            names.add("memory")
        for type_ in self.types:
            if type_ != "pred":
                names.add("integer" if re.match(r"[bsu]\d", type_) else "float")
        return frozenset(names)

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """Its results, then its sources."""
        function, has_result = self.block.function, ptx.has_result(self.syntax)
        return tuple(
            function.operand(item, self._type_of(position), position == 0 and has_result)
            for position, group in enumerate(self.syntax.operands)
            for item in _leaves(group)
            if not isinstance(item, ptx.Sink)
        )

    @property
    def results(self) -> tuple[Operand, ...]:
        """The registers that it writes."""
        return tuple(operand for operand in self.operands if operand.is_result)

    @property
    def sources(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if not operand.is_result)

    @property
    def targets(self) -> tuple[int, ...]:
        """The pcs that a branch names, in order. The function's end is one past its last."""
        if "branch" not in self.classes:
            return ()
        function, name = self.block.function, self.operands[-1].text
        return tuple(function.labels[each] for each in function.syntax.targets.get(name, [name]))

    @property
    def ends_segment(self) -> bool:
        """Whether the lanes that go on from it can be others than those that came to it."""
        return self.name in ("call", "bar", "barrier", "trap", "brkpt") or "sync" in self.modifiers

    @cached_property
    def tile(self) -> matrices.Tile | None:
        """The memory that it moves, if it loads or stores a matrix of a kind that we know."""
        with contextlib.suppress(matrices.UnknownForm):
            return matrices.tile(self.opcode) if matrices.moves_tile(self.opcode) else None
        return None

    @property
    def _kinds(self) -> set[str]:
        direction = {"load", "store"} & set(self.modifiers) if self.name == "wmma" else set()
        return {_CLASS_OF.get(self.name, "other"), *direction}

    def _type_of(self, position: int) -> str:
        if (self.tile or self.name == "cp") and position == 2:  # a stride, or a size
            return "u32"
        if matrices.is_product(self.opcode) and position in (1, 2):
            return self.types[position] if len(self.types) == 4 else "f16"
        return self.types[-1 if position else 0] if self.types else "b32"


@dataclass(eq=False)
class Block:
    """A basic block."""

    index: int
    """In the kernel and its callees."""
    function: Function = field(repr=False)
    instructions: list[Instruction] = field(default_factory=list, repr=False)
    successors: list[Block] = field(default_factory=list, repr=False)
    predecessors: list[Block] = field(default_factory=list, repr=False)

    @cached_property
    def segments(self) -> list[list[Instruction]]:
        """Its instructions, cut after each call, barrier and collective."""
        segments: list[list[Instruction]] = [[]]
        for instruction in self.instructions:
            segments[-1].append(instruction)
            if instruction.ends_segment:
                segments.append([])
        return list(filter(None, segments))


class Function:
    def __init__(self, syntax: ptx.Function, first_pc: int, first_block: int) -> None:
        self.syntax = syntax
        self.mangled = syntax.name
        self.name = demangle(syntax.name)
        self.is_kernel = syntax.is_kernel
        flow = [block for block in ptx.ControlFlow(syntax).blocks if block.instructions]
        blocks = {old.index: Block(index, self) for index, old in enumerate(flow, first_block)}
        pcs = itertools.count(first_pc)
        for old in flow:
            block = blocks[old.index]
            block.instructions = [Instruction(i, next(pcs), block) for i in old.instructions]
            block.successors = [blocks[index] for index in old.successors if index in blocks]
            block.predecessors = [blocks[index] for index in old.predecessors if index in blocks]
        self.blocks = list(blocks.values())
        self.instructions = [i for block in self.blocks for i in block.instructions]
        self._first_pc = first_pc

    def __repr__(self) -> str:
        return f"<Function {self.name}>"

    @cached_property
    def labels(self) -> dict[str, int]:
        """The pc that each stands before."""
        found, pc = {}, self._first_pc
        for statement in self.syntax.body:
            if isinstance(statement, ptx.Label):
                found[statement.name] = pc
            else:
                pc += 1
        return found

    @property
    def registers(self) -> list[str]:
        return list(self.syntax.registers)

    def operand(self, syntax: ptx.Operand, wanted: str = "", is_result: bool = False) -> Operand:
        """A register has its declared width, and is a float or signed as the instruction says."""
        inner = syntax.register if isinstance(syntax, ptx.Negated) else syntax
        text = ptx.format_operand(syntax)
        match inner:
            case ptx.Register(name):
                declared = self.syntax.registers[name]
                return Operand(text, "register", _seen_as(declared, wanted), is_result, syntax)
            case ptx.Special(name):
                is_wide = name.endswith(("64", "gridid", "globaltimer"))
                return Operand(text, "special", "u64" if is_wide else "u32", False, syntax)
            case ptx.Integer(value):
                return Operand(
                    text, "immediate", "s64" if value < 1 << 63 else "u64", False, syntax
                )
            case ptx.Real(_, width):
                return Operand(text, "immediate", f"f{width}", False, syntax)
        kind = "address" if isinstance(inner, ptx.Address) else "symbol"
        return Operand(text, kind, "u64", False, syntax)


def _leaves(operand: ptx.Operand) -> list[ptx.Operand]:
    """Groups can nest, as in `{a, b}|p`."""
    if isinstance(operand, ptx.Group):
        return [leaf for item in operand.items for leaf in _leaves(item)]
    return [operand]


def _seen_as(declared: str, wanted: str) -> str:
    if declared in ("pred", "f32", "f64"):
        return declared
    bits = 8 * TYPE_SIZES[declared]
    if wanted == f"f{bits}" and bits >= 32:
        return wanted
    if bits == 16 and (wanted in HALVES or (declared == "f16" and wanted[:1] not in ("s", "u"))):
        return wanted if wanted in HALVES else declared
    is_signed = (wanted or declared).startswith("s") and bits <= 64
    return f"{'s' if is_signed else 'b' if bits > 64 else 'u'}{bits}"


class Kernel:
    level = "ptx"
    """Or `sass`, for machine code."""

    def __init__(self, module: ptx.Module, name: str) -> None:
        self.module = module
        self.mangled = name
        self.name = demangle(name)
        self.functions: list[Function] = []
        """The kernel itself, then all that it can call."""
        self.blocks: list[Block] = []
        self.instructions: list[Instruction] = []
        for each in [name, *ptx.callees(module, name)]:
            function = Function(module.functions[each], len(self.instructions), len(self.blocks))
            self.functions.append(function)
            self.blocks += function.blocks
            self.instructions += function.instructions

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"

    @property
    def arch(self) -> str:
        """What its code is for, such as `sm_90a`."""
        return self.module.target

    def sass(self, arch: str) -> Kernel:
        """The machine code that this machine's ptxas makes of it for `arch`, such as `sm_90`."""
        from warplens.probe.sass.compilation import compiled

        if arch not in self._compiled:
            self._compiled[arch] = compiled(self, arch)
        return self._compiled[arch]

    @cached_property
    def _compiled(self) -> dict[str, Kernel]:
        return {}
