"""Rewritten PTX is right on a real GPU, where lanes keep no lockstep and the host is far away."""

import ctypes
import itertools
import math
from collections import Counter
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

from tests.hardware.instructions.record import Gpu
from warplens import ptx
from warplens.probe import core, loading
from warplens.probe.core import streams
from warplens.probe.core.layout import CONTEXT, SHARDS, WORD

GRID, BLOCK = (5, 4, 3), (16, 3, 1)
BLOCKS, THREADS = math.prod(GRID), math.prod(GRID) * math.prod(BLOCK)
UNITS = {None: SHARDS, "block": BLOCKS, "warp": 2 * BLOCKS, "thread": THREADS}
RING_SLOTS = 16  # so few that warps must wait for the host
ARRAY_WORDS = 1 << 20
NOT_READY = 600
LYNX = sorted((Path(__file__).parents[2] / "examples" / "lynx").glob("*.c"))
READ_ONLY = [name for name, _ in loading.bundled() if name != "inject-fault"]


@pytest.fixture(scope="module")
def gpu():
    try:
        return Gpu()
    except OSError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture(scope="module")
def module(gpu, compile_cuda):
    return ptx.Module(
        compile_cuda(Path(__file__).with_name("probed.cu"), flags=["-ptx"]).read_text()
    )


def expected_output():
    def thread(block, t):
        x = 2 * (48 * block + 47 - t)
        for _ in range(t % 5):
            x = 3 * x + 1 if x & 1 else x // 2
        return 0 if t == 7 else x

    return list(itertools.starmap(thread, itertools.product(range(BLOCKS), range(48))))


class Run:
    """One launch under probes, with a host that is just enough for it."""

    def __init__(self, gpu, module, *specs):
        self.gpu, self.rings, self.cells, self.records = gpu, {}, {}, {}
        probes = list(map(loading.load, map(str, specs)))
        instrumented = core.instrument([core.Kernel(module, "k")], probes)
        self.layout = instrumented.layout
        handle, function, context = c_void_p(), c_void_p(), c_uint64()
        gpu.call("cuModuleLoadData", byref(handle), instrumented.module.text.encode())
        gpu.call("cuModuleGetFunction", byref(function), handle, b"k")
        gpu.call("cuModuleGetGlobal_v2", byref(context), None, handle, CONTEXT.encode())
        words = dict(itertools.chain(*(self.provide(o) for p in probes for o in p.outputs)))
        self.copy(
            "HtoD", context.value, np.array([words[key] for key in self.layout.context], "u8")
        )

        self.out = np.zeros(THREADS, np.int32)
        self.pointers = (c_uint64 * 2)(
            self.upload(np.arange(2 * THREADS, dtype=np.int32)), self.upload(self.out)
        )
        parameters = (c_void_p * 2)(*(ctypes.addressof(self.pointers) + 8 * n for n in range(2)))
        gpu.call("cuLaunchKernel", function, *GRID, *BLOCK, 0, None, parameters, None)
        while gpu.driver.cuStreamQuery(None) == NOT_READY:
            self.drain()
        gpu.call("cuCtxSynchronize")
        self.drain()
        self.copy("DtoH", self.pointers[1], self.out)
        for address, cells in self.cells.values():
            self.copy("DtoH", address, cells)

    def provide(self, output):
        if isinstance(output, core.Stream):
            size, pointer = streams.SLOTS + RING_SLOTS * output.slot_bytes, c_void_p()
            self.gpu.call("cuMemAllocHost_v2", byref(pointer), c_size_t(size))
            ring = np.ctypeslib.as_array((c_uint64 * (size // WORD)).from_address(pointer.value))
            ring[:] = 0
            self.rings[output], self.records[output.name] = ring, []
            return [((output, "address"), pointer.value), ((output, "capacity"), RING_SLOTS)]
        if isinstance(output, core.Array):
            cells, figure = np.zeros(ARRAY_WORDS + 1, np.int64), ((output, "capacity"), ARRAY_WORDS)
        else:
            rows = max(len(self.layout.rows.get(output, ())), 1)
            cells = np.zeros((UNITS[output.unit], rows * (output.bins or 1)), np.int64)
            figure = (output, "stride"), cells[0].nbytes
        self.cells[output] = self.upload(cells), cells
        return [((output, "address"), self.cells[output][0]), figure]

    def upload(self, array):
        address = c_uint64()
        self.gpu.call("cuMemAlloc_v2", byref(address), c_size_t(array.nbytes))
        self.copy("HtoD", address.value, array)
        return address.value

    def copy(self, way, address, array):
        ends = c_uint64(address), c_void_p(array.ctypes.data)
        if array.size:
            self.gpu.call(
                f"cuMemcpy{way}_v2",
                *(ends if way == "HtoD" else ends[::-1]),
                c_size_t(array.nbytes),
            )

    def drain(self):
        for stream, ring in self.rings.items():
            layout = np.dtype([*streams.HEADER, ("values", "<i8", (len(stream.fields), 32))])
            slots, emptied = ring[streams.SLOTS // WORD :].view(layout), streams.EMPTIED // WORD
            while slots["stamp"][ring[emptied] % RING_SLOTS] == ring[emptied] + 1:
                self.records[stream.name].append(slots[ring[emptied] % RING_SLOTS].copy())
                ring[emptied] += 1

    def array(self, name):
        return next(cells for output, (_, cells) in self.cells.items() if output.name == name)

    def total(self, name):
        return int(self.array(name).sum())


@pytest.mark.parametrize("specs", [*([spec] for spec in READ_ONLY + LYNX), READ_ONLY], ids=str)
def test_results_are_unchanged(gpu, module, specs):
    assert Run(gpu, module, *specs).out.tolist() == expected_output()


def test_counts_are_those_worked_out_by_hand(gpu, module):
    run = Run(gpu, module, "sectors", "bank-conflicts", "barriers")
    assert run.total("barriers") == 2 * BLOCKS
    assert run.total("shared_wavefronts") == 2 * 48 * BLOCKS
    assert run.total("global_sectors") == (12 + 6) * BLOCKS


def test_a_full_ring_loses_no_record(gpu, module):
    run = Run(gpu, module, "memory-trace")
    names = {number: label for label, number in run.layout.labels.items()}
    seen = Counter(
        (names[record["label"]], int(record["values"][0, lane]))
        for record in run.records["accesses"]
        for lane in range(32)
        if record["lanes"] >> lane & 1 and "global" in names[record["label"]]
    )
    source, target = run.pointers
    reads = [("read global", source + 8 * i) for i in range(THREADS)]
    writes = [("write global", target + 4 * i) for i in range(THREADS) if i % 48 != 7]
    assert seen == Counter(reads + writes)


def test_a_fault_is_injected_into_one_result(gpu, module):
    run = Run(gpu, module, "inject-fault:opcode=ld.global,thread=47,bit=20")
    expected = expected_output()
    expected[0] ^= 1 << 20
    assert run.out.tolist() == expected
