"""Runs hooks that are written straight against the IR, with no front end and no host."""

import subprocess

import numpy as np

from warplens import engine, ptx, toolkit
from warplens.probe import core
from warplens.probe.core.layout import CONTEXT, SHARDS, WORD


def rewritten(text, *hooks, kernel="k"):
    module = ptx.Module(text)
    probe = core.Probe("test", "test.py", hooks=list(hooks))
    return module, core.instrument([core.Kernel(module, kernel)], [probe])


def assert_assembles(module, arch="sm_90", level=3):
    command = [toolkit.find("ptxas"), f"-arch={arch}", f"-O{level}", "-o", "/dev/null", "-"]
    result = subprocess.run(command, input=module.text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def launch(module, instrumented, grid, block, *arrays, kernel="k"):
    """The outcome as the plain kernel's, and each table's cells by unit, row and bin."""
    device = engine.Device(1)
    plain = device.load(module)
    variant = plain.variant(instrumented.module)
    layout = instrumented.layout
    context = variant.variable(CONTEXT)
    words = np.frombuffer(device.memory.view(context.address, context.size), np.uint64)
    threads, cells = grid * block, {}
    for table, rows in layout.rows.items():
        units = {
            None: SHARDS,
            "block": grid,
            "warp": grid * -(-block // 32),
            "thread": threads,
        }
        cells[table] = np.zeros((units[table.unit], len(rows), table.bins or 1), np.int64)
        words[layout.context[table, "address"]] = device.memory.attach(
            cells[table].data.cast("B")
        ).address
        words[layout.context[table, "stride"]] = cells[table][0].size * WORD
    pointers = [0 if a is None else device.memory.attach(a.data.cast("B")).address for a in arrays]
    probed = variant.kernel(kernel)
    outcome = probed.launch((grid, 1, 1), (block, 1, 1), np.array(pointers, "u8").tobytes()).run()
    assert not outcome.faults, outcome.faults
    return engine.Folding(probed, plain.kernel(kernel))(outcome), cells
