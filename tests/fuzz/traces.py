"""Traces with an edited manifest, and with tables that warplens would never have written."""

import contextlib
import functools
import json
import re
import shutil
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import warplens
from tests.engine.kernels import source
from tests.fuzz import commands, foreign
from tests.fuzz.literals import ROOT
from tests.fuzz.mutation import EDGES
from warplens.trace import cycle_schema, manifest, stored
from warplens.trace.columns import INTEGER, INTEGERS, TEXT
from warplens.trace.reader import Reader
from warplens.trace.schema import TABLES

_OLD = ROOT / "tests" / "trace" / "format1"
_EDIT = re.compile(r"^(\w+)\.(\w+)\[(\d+)\] = (.+)$", re.MULTILINE)
_KERNEL = """
    .loc 1 2 0
    mad.wide.u32 %rd1, %t, 128, %out;
    ld.global.u32 %r1, [%rd1];
    st.global.u32 [%mine], %r1;"""


def read_manifest(data, folder):
    (folder / manifest.PARTS).symlink_to(_OLD / manifest.PARTS)
    (folder / manifest.NAME).write_bytes(data)
    with contextlib.closing(Reader(folder)) as reader:
        reader.rows("FROM stored.launches")
        list(stored.rows(folder, reader.manifest, "kernels"))


def manifests():
    content = json.loads((_OLD / manifest.NAME).read_bytes())
    content["tables"] = {name: content["tables"][name] for name in ("launches", "kernels")}
    content |= {"checked": True, "shuffle": 1, "gpu": "H200"}
    content.pop(manifest.SEAL, None)
    return [json.dumps(content, indent=0).encode()]


def read_edited(data, folder):
    """The first line names a trace and commands. Each other is `TABLE.COLUMN[ROW] = JSON`."""
    name, *names = data.decode().partition("\n")[0].split() or [None]
    if name in _MAKERS:
        trace = shutil.copytree(original(name), folder / "trace")
        for table, column, row, value in _EDIT.findall(data.decode()):
            edit(trace, table, column, int(row), json.loads(value))
        commands.run(names, trace)


def edit(trace, table, column, row, value):
    """A value of another type takes the whole column. The manifest is kept true."""
    about = manifest.load(trace)
    part, *others = about.tables[table]
    path = trace / manifest.PARTS / part.name
    rows = pq.read_table(path)
    values = rows[column].to_pylist()
    values[row % len(values)] = value
    try:
        changed = pa.array(values, rows[column].type)
    except (pa.ArrowException, OverflowError):
        changed = pa.array([value] * len(values))
    pq.write_table(rows.set_column(rows.column_names.index(column), column, changed), path)
    content = path.read_bytes()
    about.tables[table] = [part._replace(size=len(content), crc32=zlib.crc32(content)), *others]
    about.save(trace)


def unedited():
    return [f"{name} {command}\n".encode() for name in _MAKERS for command in _READERS[name]]


def more_edits(data, _, random):
    """Several at once, as a command takes long."""
    return data + b"".join(_any_edit(data.decode().split()[0], random) for _ in range(3))


def _any_edit(name, random):
    tables = manifest.load(original(name)).tables
    ignored = cycle_schema.MODELLED | cycle_schema.OVER_TIME
    table = random.choice([table for table in tables if table not in ignored])
    column, kind = random.choice(list(TABLES[table].items()))
    number = random.choice([edge for edge in EDGES if edge.bit_length() < 64])
    fitting = {INTEGER: [number, random.randrange(4)], TEXT: ["", "x"], INTEGERS: [[], [number]]}
    choices = [None, *fitting.get(kind, [])] if random.random() < 0.98 else [0.5, "x"]
    value = json.dumps(random.choice(choices))
    return f"{table}.{column}[{random.randrange(99)}] = {value}\n".encode()


def _simulated(folder):
    module = warplens.load_ptx(source(_KERNEL, '.file 1 "app.cu"'), threads=1, check=True)
    with warplens.record(folder / "trace", simulate="v100"):
        module["k"].launch(2, 64, *[np.zeros(2048, np.int32)] * 2)


_MAKERS = {
    "simulated": _simulated,
    "timeline": lambda folder: foreign.read(foreign.kineto()[0], folder),
}
_READERS = {
    "simulated": ("simulate", "accelsim", "sarif", "json", "report", "diff"),
    "timeline": ("whatif", "perfetto", "taskprof"),
}
_scratch = functools.cache(tempfile.TemporaryDirectory)


@functools.cache
def original(name):
    folder = Path(tempfile.mkdtemp(dir=_scratch().name))
    _MAKERS[name](folder)
    return folder / "trace"
