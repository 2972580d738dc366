"""The log of tasks, which a program with a stray pointer can write anything into.

An input has a line `LOG KIND VALUE` for each event. The other lines are the file of names.
"""

import contextlib
import re
import struct

from tests.fuzz.literals import ROOT
from warplens.host.tasks.spool import Spool
from warplens.host.tasks.tables import Tables
from warplens.trace import Manifest, Writer

_SPOOL = (ROOT / "native" / "tasks" / "spool.hpp").read_text()
_KINDS = re.findall(r"^  (\w+),", _SPOOL[_SPOOL.index("class Kind") :].partition("}")[0], re.M)
_EVENT = re.compile(rb"^([0-3]) (\w+) (-?0x[0-9a-f]{1,17}|-?[1-9]\d{,19}|0)\n", re.MULTILINE)
_HEAD, _HEAD_BYTES = struct.Struct("<QQii40x"), 1 << 16
_STEP_NS = 1000

_FORK_AND_JOIN = b"""\
0 thread 0x6400000064
0 process 1
0 begin_region 2
0 start 1
1 thread 0x6400000065
1 enter 0x1000000000000001
0 spawn 1
0 offer 1
1 enter 0x1000000000000002
1 work 700
1 blocked 100
1 finish 0x3000000000000000
0 begin_wait 0
0 await 0x3000000000000000
0 enter 0x1000000000000003
0 pause 0
0 resume 0
0 signal 0x3000000000000000
0 leave 0
0 end_wait 0
0 launch 1
2 thread 0x6600000066
2 process 100
2 gil 50
2 discard 0
2 exit 0
0 await 0x5000000000000066
0 begin_call 1
0 end_wait 0
0 spawn 1
3 thread 0x6700000067
3 forked 0x1000000000000005
1 thread_exit 0
0 end_region 0x2000000000000000
0 exit 0
"""


def read(data, folder):
    logs = [[] for _ in range(4)]
    for index, (log, name, value) in enumerate(_EVENT.findall(data)[:1000]):
        kind = _KINDS.index(name.decode()) if name.decode() in _KINDS else name[0]
        logs[int(log)].append(
            struct.pack("<QQ", index * _STEP_NS << 8 | kind, int(value, 0) % 2**64)
        )
    with (
        contextlib.closing(Spool()) as spool,
        contextlib.closing(Writer(folder, Manifest())) as writer,
    ):
        spool.stop()
        spool.control.logs, spool.control.stopped_ns = len(logs), 10**9
        (spool.folder / "names").write_bytes(_NAMES)
        for number, events in enumerate(logs):
            head = _HEAD.pack(len(events), 0, 100, 100 + number) + b"".join(events)
            (spool.folder / f"{number}.log").write_bytes(head.ljust(_HEAD_BYTES, b"\0"))
        Tables(writer, spool).write(0, [])
        writer.finish(0)


_NAMES = b"1\tline\ttask\tapp.cpp\t7\tmain\n2\tlabel\tsolve\t1\n3\tfact\truntime\tTBB\n"


def logs():
    return [_FORK_AND_JOIN]
