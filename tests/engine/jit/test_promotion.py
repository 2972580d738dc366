"""When segments are compiled, and what happens if they cannot be."""

import json
import os
import queue
import subprocess
import sys
import threading

import pytest
from llvmlite import binding

import warplens
from tests.engine.kernels import source
from warplens.engine import compiler, handlers
from warplens.engine.jit import Mode, fusion
from warplens.engine.jit.orders import Orders

# It goes round until the host writes the word in `in`, and leaves its sum and its count.
ENDLESS = source("""
mov.u32 %r1, 0; mov.u32 %r2, 0;
again: add.u32 %r1, %r1, %t; add.u32 %r2, %r2, 1; st.global.u32 [%mine+128], %r2;
ld.volatile.global.u32 %r3, [%in]; setp.eq.u32 %p1, %r3, 0; @%p1 bra again;
st.global.u32 [%mine], %r1;
""")

SCRIPT = """
import json, sys, threading, time, numpy, warplens
text, until = sys.argv[1:]
started = []
sys.addaudithook(lambda event, details: event == "subprocess.Popen" and started.append(details))
kernel = warplens.load_ptx(text)["k"]
out, stop = numpy.zeros(64, "u4"), numpy.full(4, until == "once", "u4")
table = kernel._kernel.tier.table

def end():
    while not (table.any() if until == "compiled" else started):
        time.sleep(0.01)
    seen = int(out[32])
    while (int(out[32]) - seen) % 2**32 < 1000:
        time.sleep(0.01)
    stop[0] = 1

if until == "refused":
    sys.executable = "/absent"
threading.Thread(target=end, daemon=True).start()
counters = kernel.launch(1, 32, out, stop).counters
print(json.dumps([out.tolist(), counters, bool(table.any()), len(started)]))
"""


def run(cache, until):
    """Whether anything was compiled, and how many processes were started for that."""
    environment = os.environ | {"WARPLENS_CACHE": str(cache), "WARPLENS_JIT": "auto"}
    command = [sys.executable, "-c", SCRIPT, ENDLESS, until]
    out, counters, *how = json.loads(subprocess.check_output(command, env=environment, timeout=200))
    turns = out[32]
    assert out == [turns * t % 2**32 for t in range(32)] + [turns] * 32
    assert counters["branches"] == turns
    assert counters["global_sectors"] == 5 * turns + 4
    return tuple(how)


def test_a_launch_switches_as_it_runs_and_the_next_run_finds_the_code(tmp_path):
    assert run(tmp_path, "once") == (False, 0)
    handlers = set(tmp_path.glob("handlers/*/*"))
    assert run(tmp_path, "compiled") == (True, 1)
    assert run(tmp_path, "compiled") == (True, 0)

    (entry,) = set(tmp_path.glob("handlers/*/*")) - handlers
    entry.write_bytes(entry.read_bytes()[:-3])
    assert run(tmp_path, "compiled") == (True, 1)


def test_without_a_compiler_the_handlers_go_on(tmp_path):
    assert run(tmp_path, "refused") == (False, 1)


@pytest.fixture
def recipe():
    kernel = warplens.load_ptx(ENDLESS)["k"]._kernel
    return kernel.tier._recipe(max(kernel.segments, key=lambda s: len(s.steps)).index)


def test_a_recipe_that_llvm_refuses_does_not_stop_the_next(recipe):
    addition = next(a for a in recipe.actions if getattr(a.handler, "opcode", "") == "add.u32")
    store = next(a for a in recipe.actions if a.handler == "store.32x1")
    impossible = addition._replace(writes=(addition.writes[0]._replace(bits=1 << 24),))
    orders, delivered = Orders(), queue.SimpleQueue()
    orders.place(recipe._replace(actions=(impossible, store)), lambda _: delivered.put("first"))
    orders.place(recipe, lambda _: delivered.put("second"))
    assert delivered.get(timeout=100) == "second"
    orders._workshop.kill()


def test_another_version_compiles_nothing_for_us(monkeypatch, tmp_path):
    monkeypatch.setattr(handlers, "folder", lambda: tmp_path / "older")
    assert Orders()._workshop.wait(timeout=100) == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_load_kernels_though_code_was_being_installed_at_the_fork():
    handlers._lock.acquire()
    threading.Timer(0.05, handlers._lock.release).start()
    if not (child := os.fork()):
        os._exit(handlers._lock.locked())
    assert os.waitpid(child, 0)[1] == 0


def test_a_program_whose_tasks_are_recorded_gets_none_of_ours(monkeypatch):
    monkeypatch.delenv("WARPLENS_JIT", raising=False)
    monkeypatch.setenv("WARPLENS_TASKS", "spool")
    assert Mode.chosen() is Mode.OFF


def test_an_unknown_mode_is_named(monkeypatch):
    monkeypatch.setenv("WARPLENS_JIT", " OFF ")
    assert warplens.load_ptx(ENDLESS)
    monkeypatch.setenv("WARPLENS_JIT", "fast")
    with pytest.raises(
        warplens.WarplensError, match="WARPLENS_JIT=fast is none of auto, off, eager"
    ):
        warplens.load_ptx(ENDLESS)


def test_an_unknown_mode_is_refused_before_the_program_starts(warplens_cli, tmp_path):
    done = warplens_cli("run", "--", "touch", "ran", env=os.environ | {"WARPLENS_JIT": "fast"})
    assert done.stderr == "warplens: WARPLENS_JIT=fast is none of auto, off, eager.\n"
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])


@pytest.mark.parametrize(("cpu", "widest"), [("haswell", "ymm"), ("skylake-avx512", "zmm")])
def test_the_widest_vectors_are_used(cpu, widest, recipe):
    """Even on a CPU for which LLVM prefers narrower ones."""
    compiler._machine()
    machine = binding.Target.from_default_triple().create_target_machine(cpu=cpu)
    text = fusion.generate(recipe)
    additions = [
        line
        for line in machine.emit_assembly(binding.parse_assembly(text)).splitlines()
        if "vpaddd" in line
    ]
    assert additions
    assert all(widest in line for line in additions)
