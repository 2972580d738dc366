"""What the cycle model reads: GPU files, options and streams."""

import contextlib
import functools
from dataclasses import replace

import numpy as np

from tests.engine.kernels import source
from tests.fuzz.literals import literals
from tests.fuzz.mutation import of_text
from tests.timing.bench import Recorded
from warplens.errors import WarplensError
from warplens.timing import gpu, stream, sweep
from warplens.timing.detail import Detail
from warplens.timing.model import Model, Window
from warplens.timing.settings import SETTINGS

_BODY = """
    .shared .align 4 .b8 tile[512];
    .local .b32 spill;
    mov.u32 %r4, 0;
    mov.u32 %r1, tile;
    mad.lo.u32 %r1, %t, 8, %r1;
    st.shared.u32 [%r1], %t;
    bar.sync 0;
    again:
    ld.global.u32 %r2, [%mine];
    atom.global.add.u32 %r3, [%out], %r2;
    st.local.u32 [spill], %r3;
    add.u32 %r4, %r4, 16;
    setp.lt.u32 %p1, %r4, %t;
    @%p1 bra again;
    bar.sync 1, 64;
    st.global.u32 [%mine], %r3;"""


@functools.cache
def _job():
    return Recorded(source(_BODY)).launch(2, 64, np.zeros(64, np.int32))


def _replay(values, job):
    Model(values).replay(job, interval=0, window=Window(0, 2000, [0]))


def read_gpu(data, folder):
    (folder / "own.toml").write_bytes(data)
    own = gpu.load(folder / "own.toml")
    assert gpu.restore("own", own.toml(), "a trace").values == own.values


def gpu_files():
    texts = [*map(gpu.text_of, gpu.names()), *literals("tests/simulation/test_gpu.py", "base =")]
    return map(str.encode, texts)


def read_settings(data, _):
    """A line is an option and its value. Any GPU that is accepted must replay a launch."""
    given = {"set": [], "sweep": [], "window": [None], "cores": [None]}
    for line in data.decode(errors="surrogateescape").split("\n"):
        option, _, value = line.partition(" ")
        given.get(option, []).append(value)
    chosen = gpu.load("v100").changed(gpu.assignments(given["set"]))
    Detail.parse(chosen, None, given["window"][-1], given["cores"][-1])
    _replay(sweep.grid(chosen, given["sweep"])[-1].gpu.values, _job())


def options():
    return [b"set core.count=2\nsweep l2.sets=16,64\nwindow 0:10:200\ncores 0-1\n", b""]


def another_setting(data, others, random):
    if random.random() < 0.3:
        return of_text(data, others, random)
    key, setting = random.choice(list(SETTINGS.items()))
    ends = [0, 1] if setting.most is None else [setting.least, setting.least + 2, setting.most]
    return data + f"set {key}={random.choice(setting.choices or ends)}\n".encode()


def read_stream(data, _):
    with contextlib.suppress(WarplensError):
        list(stream.decode(data, len(_job().code.opcodes)))
    _replay(_small_gpu(), replace(_job(), stream=data))


@functools.cache
def _small_gpu():
    return gpu.load("v100").changed({"core.count": 2, "l2.slices": 4}).values


def streams():
    return [_job().stream]
