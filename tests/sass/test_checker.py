"""The rewriter is broken in one way at a time, and the checker has to say how."""

import functools
import re

import pytest

from tests.sass.rewriting import HOPPER, MEDDLER, instrumented, read, shapes
from warplens import sass
from warplens.probe import loading
from warplens.probe import sass as probing
from warplens.probe.sass.rewrite import Planner
from warplens.sass import hazards, rewriter, trampolines
from warplens.sass.appendix import Appendix
from warplens.sass.attributes import Attributes
from warplens.sass.checker import kernels
from warplens.sass.encoding import Encoder
from warplens.sass.flow import Flow
from warplens.sass.registers import FILES, NONE, Registers
from warplens.sass.trampolines import Trampolines


@functools.cache
def planned(file, name, probe):
    kernel, planner = probing.Kernel(read(file), name), Planner([loading.load(str(probe))])
    return kernel, planner.plan(kernel)[1], planner.bodies(kernel)


@pytest.fixture
def verdict(compile_cuda, monkeypatch):
    monkeypatch.setattr(kernels, "nvdisasm", listing)

    def verdict(name="divided", probe=MEDDLER, flags=()):
        if name == "specialised":
            file = compile_cuda(HOPPER, flags=["-cubin", "-arch=sm_90a"])
        else:
            file = shapes(compile_cuda, *flags)
        kernel, plan, bodies = planned(file, name, probe)
        edited = rewriter.Rewriter(kernel.cubin)
        edited.rewrite(kernel.routines, plan, bodies)
        return edited.faults(edited.linked(), kernel.routines)

    return verdict


listing = functools.cache(kernels.nvdisasm)  # the original is the same each time


def wrapping(owner, name, wrapper):
    """`wrapper` is given the real function before the arguments."""
    real = getattr(owner, name)
    return owner, name, lambda *arguments, **named: wrapper(real, *arguments, **named)


def emitting(form, change, **chosen):
    """Other fields for the instructions of a form that have the chosen ones."""

    def emit(real, out, own, stall, target=None, **fields):
        fields["stall"] = stall
        if own == form and chosen.items() <= fields.items():
            fields |= change(fields)
        real(out, own, target=target, **fields)

    return wrapping(Appendix, "emit", emit)


def forgetting(names):
    return wrapping(Flow, "live_before", lambda real, *arguments: real(*arguments) - names)


def taming(change):
    def tamed(real, section, instruction):
        return change(section._encoder, instruction, real(section, instruction))

    return wrapping(rewriter._Section, "_tamed", tamed)


def providing(registers=None, less=0):
    def provide(real, cubin, overall, demand):
        routines, needed, stack = demand
        real(cubin, overall, (routines, registers or needed, stack - less))

    return wrapping(rewriter, "_provide", provide)


def moving_all_but(mnemonic):
    def moved(real, encoder, instruction, bits, to):
        return (
            bits
            if instruction.mnemonic.startswith(mnemonic)
            else real(encoder, instruction, bits, to)
        )

    return wrapping(Encoder, "moved", moved)


def in_bodies(mnemonic, change):
    def renamed(real, out, instruction):
        bits = real(out, instruction)
        return change(out.encoder, bits) if instruction.mnemonic == mnemonic else bits

    return wrapping(Appendix, "_renamed", renamed)


def jump_too_far(real, calls, at, target):
    return real(calls, at, target + 16 * (target < at))


def return_too_far(real, encoder, bits, mnemonic, at, target):
    return real(encoder, bits, mnemonic, at, target + 16 * (mnemonic == "RET"))


def relocate_too_far(real, encoder, bits, **fields):
    if fields.keys() == {"immediate"} and fields["immediate"]:
        fields["immediate"] += 16
    return real(encoder, bits, **fields)


def pop_too_little(real, calls, by, wait):
    real(calls, by - 16 * (by > 0), wait)


def keep_the_guard(real, section, instruction, guard):
    real(section, instruction, None)


def overwrite_constants(real, cubin, *rest):
    real(cubin, *rest)
    cubin.section(".nv.constant3").data = bytes(range(16))


def case(title, breakage, cause, quick=False, **where):
    marks = [] if quick else [pytest.mark.slow]
    return pytest.param(breakage, cause, where, id=title, marks=marks)


ORDERED, DEBUG = {"name": "ordered"}, {"flags": ("-G",)}
CASES = [
    # Where control returns.
    case("jump back", wrapping(Trampolines, "jump", jump_too_far), "does not return to", True),
    case(
        "return address",
        emitting("MOV immediate", lambda f: {"immediate": f.get("immediate", 0) + 16}, result=20),
        "return address is not",
        True,
    ),
    case("return's base", wrapping(Encoder, "aimed", return_too_far), "return address is"),
    case("body's callee", wrapping(Encoder, "changed", relocate_too_far), "wrong return address"),
    case("reconvergence", emitting("BSYNC", lambda f: {"barrier": 9}), "not where its BSSY"),
    # What the moved instruction means.
    case("branch", moving_all_but("BRA"), "BRA .* is moved, and has become", True),
    case("call", moving_all_but("CALL"), "CALL.* is moved, and has become"),
    case("BSSY", moving_all_but("BSSY"), "BSSY .* is moved, and has become"),
    case("jump table", moving_all_but("BRX"), "BRX.* is moved, and has become", **ORDERED),
    case("collective", (Appendix, "aim", lambda *_: None), "COLLECTIVE.* is moved", **DEBUG),
    case(
        "parted collective",
        (hazards, "units", lambda routine: ([each] for each in routine.instructions)),
        "COLLECTIVE.* is moved",
        **DEBUG,
    ),
    case(
        "relocation",
        (sass.Cubin, "edit_relocations", lambda *_: None),
        "32@lo.* is changed to .BRA",
        **DEBUG,
    ),
    case("offset lists", (Attributes, "move", lambda *_: None), "attribute .*_OFFSETS", True),
    case("guard", wrapping(rewriter._Section, "_move", keep_the_guard), "STG.* is moved"),
    case("waits", taming(lambda e, i, bits: e.changed(bits, wait=0)), "lost the control bits"),
    case(
        "reuse",
        taming(lambda e, i, bits: e.changed(bits, reuse=e.field(i.bits, "reuse"))),
        "reuse cache",
        **ORDERED,
    ),
    # Scoreboards and stalls.
    case("entry", (trampolines, "ALL_SCOREBOARDS", 0b011111), "wait for scoreboard 5", True),
    case("stores", emitting("MOV register", lambda f: {"wait": 0}), "wait for the (store|load)"),
    case("loads", emitting("IADD3", lambda f: {"wait": 0}, wait=3), "wait for the", True),
    case("predicates' load", emitting("R2P", lambda f: {"wait": 0}), "wait for the load of R0"),
    case("body's loads", emitting("BSYNC", lambda f: {"wait": 0}), "wait for scoreboard"),
    case(
        "untracked load",
        taming(lambda e, i, bits: e.changed(i.bits, reuse=0) if i.mnemonic == "LDS" else bits),
        "LDS .* has no scoreboard",
        **ORDERED,
    ),
    case("settling", (Trampolines, "_settle", lambda _: None), "kernel's code after too short"),
    case("arithmetic", (trampolines, "_ARITHMETIC", 3), "too short a stall"),
    case("scoreboard's delay", (trampolines, "_ISSUE", 1), "tests a scoreboard after too short"),
    case("predicates' delay", emitting("P2R", lambda f: {"stall": 2}), "reads R0 after too short"),
    # What is restored.
    case("register", forgetting(Registers.of(["R4"])), "R4 is live, and is not restored", True),
    case("predicate", forgetting(FILES["P"]), r"P\d is live", True),
    case("uniform", (hazards, "contested", lambda _: NONE), r"U[RP]\d+ is live"),
    case("wrong slot", emitting("LDL", lambda f: {"offset": 4}, offset=8), "is live|is lost"),
    case("stack", wrapping(Trampolines, "_move_stack", pop_too_little), "16 bytes too low"),
    case("frame", emitting("STL", lambda f: {"offset": 1024}), "stores outside its frame"),
    case("argument", emitting("MOV register", lambda f: {"second": 2}), "not given its frame"),
    case(
        "change",
        (rewriter, "_declared", lambda _: rewriter.checker.Change(after=frozenset(["R21"]))),
        "change to R21 is lost",
    ),
    # What bodies do.
    case(
        "body's uniform",
        in_bodies("MOV", lambda e, _: e.make("R2UR", 2, result=4)),
        "writes a uniform register",
    ),
    case("barrier", (hazards, "free_barriers", lambda *_: range(16)), "convergence barrier B0"),
    case(
        "body's barrier",
        (Appendix, "_renamed", lambda _, instruction: instruction.bits),
        "convergence barrier B0",
    ),
    # What the driver is told, and all else.
    case("registers", providing(registers=8), "probes use R2., and its register count"),
    case("stack size", providing(less=64), "its stack size is"),
    case(
        "other code",
        taming(lambda e, i, bits: e.changed(bits, result=9) if i.mnemonic == "S2R" else bits),
        "S2R .* is changed",
        probe="barriers",
    ),
    case("data", wrapping(rewriter, "_provide", overwrite_constants), "constant3 has changed"),
]


def test_sound_code_passes(verdict):
    assert verdict() == []


@pytest.mark.parametrize(("breakage", "cause", "where"), CASES)
def test_a_broken_rewriter_is_caught(verdict, monkeypatch, breakage, cause, where):
    monkeypatch.setattr(*breakage)
    (fault,) = verdict(**where)
    assert fault.kernel == where.get("name", "divided") and re.search(cause, fault.cause)
    assert fault.offset is None or f"{fault.function}+{fault.offset:#x}: " in str(fault)


@pytest.mark.slow
def test_a_probe_must_leave_a_warpgroups_registers_alone(verdict, monkeypatch, tamperer):
    with pytest.raises(sass.Unsafe, match="warpgroups' products"):
        verdict("specialised", tamperer)
    monkeypatch.setattr(hazards.InFlight, "after", lambda *_: NONE)
    assert "while a warpgroup uses it" in verdict("specialised", tamperer)[0].cause


@pytest.fixture
def tamperer(tmp_path):
    (file := tmp_path / "tamperer.py").write_text(
        "from warplens import probe\n"
        "@probe.after(opcode='HGMMA')\n"
        "def tamper(at):\n"
        "    at.write(at.register('R24'), 0)\n"
    )
    return file


@pytest.mark.slow
def test_a_kernel_that_fails_stays_as_it_is(compile_cuda, monkeypatch):
    monkeypatch.setattr(*moving_all_but("BRX"))
    original = read(shapes(compile_cuda))
    content, (said,) = instrumented(original, MEDDLER)
    assert re.match(r"ordered is not profiled.* own check at ordered\+0x\w+: .*BRX", said)
    rewritten = sass.Cubin(content)
    same = [n for n in original.kernels if code(original, n) == code(rewritten, n)]
    assert same == ["ordered"]


def code(cubin, name):
    return cubin.section(f".text.{name}").data
