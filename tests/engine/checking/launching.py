"""Runs a body of PTX under the checker. `%s` is the address of 4 KiB of shared memory."""

import numpy as np

from tests.engine.kernels import source
from warplens import engine, ptx

DECLARATIONS = ".shared .align 16 .b8 tile[4096]; .shared .align 8 .b64 gate;"
START = """.reg .b32 %s, %own, %lane; mov.u32 %s, tile; mad.lo.u32 %own, %t, 4, %s;
mov.u32 %lane, %laneid;"""


def defects(body, grid=1, block=64, fill=True):
    """`%out` has been written if `fill` is set, and `%in` never has."""
    device = engine.Device(check=True)
    out, in_ = device.memory.allocate(1 << 16), device.memory.allocate(1 << 16)
    for allocation in out, in_:
        device.memory.note_undefined(allocation)
    if fill:
        device.memory.note_copy(out.address, 0, out.size)
    kernel = device.load(ptx.Module(source(START + body, DECLARATIONS))).kernel("k")
    arguments = np.array([out.address, in_.address], np.uint64).tobytes()
    outcome = kernel.launch((grid, 1, 1), (block, 1, 1), arguments).run()
    assert not outcome.faults
    return outcome.defects


def kinds(body, **options):
    return sorted(defect.kind for defect in defects(body, **options))
