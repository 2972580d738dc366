"""Other tools' files. An input is a folder of them: each follows a line `==> NAME`."""

import contextlib
import gzip
import json
import lzma
import re
import sqlite3

from tests.formats import examples
from tests.formats.test_nsys import SMALL, database
from tests.formats.timelines import Timeline
from tests.fuzz import commands
from warplens.formats.importing import import_files

_HEADING = re.compile(rb"^==> (\w[\w.-]{,30})\n", re.MULTILINE)


def read(data, folder):
    """A .sqlite file is given as the script that makes it."""
    (folder / "run").mkdir()
    _, *pieces = _HEADING.split(data)
    for name, content in zip(map(bytes.decode, pieces[::2]), pieces[1::2], strict=True):
        with contextlib.suppress(sqlite3.Error, ValueError):
            content = database(content.decode()) if name.endswith(".sqlite") else content
            (folder / "run" / name).write_bytes(content)
    import_files([folder / "run"], folder / "trace")


def read_and_use(data, folder):
    """Whatever is imported, every command must read."""
    read(data, folder)
    for refusal in commands.run(commands.QUICK, folder / "trace").values():
        assert " is damaged" not in refusal, refusal


def read_file(data, folder):
    (folder / "file").write_bytes(data)
    import_files([folder / "file"], folder / "trace")


def _folder(files):
    return "".join(f"==> {name}\n{text}\n" for name, text in files.items()).encode()


def aerialvision():
    return [_folder(examples.AERIALVISION), _folder({"run.log": examples.LOG})]


def multi2sim():
    return [_folder({"run.trace": examples.MULTI2SIM})]


def accelsim():
    records = [record.partition(" ")[2] for record in examples.RECORDS]
    lone = examples.kernel_file([records, records], threads=64)
    return [_folder(examples.ACCELSIM), _folder({"kernel-1.traceg": lone})]


def kineto():
    run = Timeline(rank=0)
    run.add("user_annotation", "ProfilerStep#1", 0, 200)
    run.add("cpu_op", "aten::add", 0, 11)
    run.launch("_Z3addPf", 0, 12, 40)
    run.events[-1]["args"] |= {"grid": [2, 1, 1], "block": [32, 1, 1], "device": 0}
    run.events[-1]["args"] |= {"registers per thread": 16, "shared memory": 0}
    event = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2}
    run.call("cudaEventRecord", 12, 14)
    run.sync("cudaStreamWaitEvent", 15, 16, 9, **event)
    run.launch("ncclKernel_AllReduce", 20, 41, 60, stream=9, tid=101)
    run.gpu("Memcpy DtoH", 61, 70, run.call("cudaMemcpyAsync", 30, 72), category="gpu_memcpy")
    run.events[-1]["args"]["bytes"] = 4096
    run.sync("cudaDeviceSynchronize", 75, 80)
    about = {"baseTimeNanoseconds": 10**18, "distributedInfo": {"rank": 0}}
    events = "".join(f"{json.dumps(event)},\n" for event in run.events)
    return [_folder({"rank.json": f'{json.dumps(about)[:-1]}, "traceEvents": [\n{events}{{}}]}}'})]


def nsys():
    return [_folder({"run.sqlite": SMALL})]


def runs():
    return [*aerialvision(), *multi2sim(), *accelsim(), *kineto(), *nsys()]


def packed():
    log = examples.LOG.encode()
    return [
        gzip.compress(log, mtime=0),
        lzma.compress(log),
        database(f"PRAGMA page_size=512;{SMALL}"),
    ]
