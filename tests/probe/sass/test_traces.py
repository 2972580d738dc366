"""What a trace makes of results from machine code, and their export to Accel-Sim."""

import contextlib
from unittest.mock import Mock

import pytest

import warplens
from tests.probe.sass.harness import ALL, LANE, Step
from warplens.formats.accelsim.export import export
from warplens.formats.importing import import_files
from warplens.formats.reading import FormatError
from warplens.host.gpu.counters import Counters
from warplens.host.gpu.sass_level import SassKernel
from warplens.host.recording.defects import Register
from warplens.host.recording.scribe import Scribe
from warplens.trace import Manifest, Writer

LISTING = """
    @P0 LDG.E.64 R4, desc[UR4][R2.64+0x8] // R4 R5 <- R3
    @!PT LDS RZ, [RZ]
    SHFL.DOWN PT, R7, R4, 0x1, 0x1f // R7 <-
    @P1 IADD3 R4, -R4, -0x2, RZ // R4 <- R4
    LDGSTS.E [R6], desc[UR4][R2.64] // <- R3
    DEPBAR.LE SB0, 0x1
    STL.128 [R1], R8 // <- R9 R10 R11
    @P0 EXIT
"""
REGISTERS = {"R1": 0xFFFC00, "R2": 8 * LANE**2, "R3": 0x7F00, "R6": 4 * LANE}
REGISTERS |= {"P0": LANE % 2, "P1": LANE < 2}
PATH = [Step(pc, 0x5 if pc == 9 else 0xF if pc else ALL) for pc in range(10)]
WHOLE = """\
0 0000 ffffffff 1 R1 LDC 0 0 0
0 0010 0000000a 1 R4 LDG.E.64 1 R2 8 2 0x7f0000000010 64 0
0 0020 00000000 0 LDS 2 R255 R255 4 1 0x0 0 0
0 0030 0000000f 1 R7 SHFL.DOWN 1 R4 0 31
0 0040 00000003 1 R4 IADD3 2 R4 R255 0 -2
0 0050 0000000f 0 LDGSTS.E 2 R6 R2 4 2 0x7f0000000000 8 24 40 0
0 0060 0000000f 0 DEPBAR.LE 0 0 1
0 0070 0000000f 0 STL.128 2 R1 R8 16 1 0xfffc00 0 0
0 0080 0000000a 0 EXIT 0 0 0
0 0090 00000005 0 EXIT 0 0 0""".splitlines()


@pytest.fixture
def record(run, tmp_path):
    def record(listing, *probes, **options):
        counters = Counters()
        done = run(listing, *probes, *counters.probes, **options)
        kernel = SassKernel(Mock(**{"get.return_value": 0}), 0, Mock(), done.kernel)
        with contextlib.closing(Writer(tmp_path / "t", Manifest(arch="sm_90"))) as writer:
            scribe = Scribe(writer, "sm_90", Register(), "gpu")
            for name, (launch, _, *rest), _ in done.outlet.method_calls:
                getattr(scribe, name)(launch, kernel, *rest)
            outcome = counters.of(kernel, done.harvest)
            scribe.launch(kernel, outcome, 0, (0, 0, *done.shape), 0, True, None)
            scribe.await_resources()
            writer.finish(0)
        return tmp_path / "t"

    return record


def exported(trace):
    """The notes, the header, and each warp's lines."""
    notes = export(trace, trace.with_name("out"), False)
    assert (trace.with_name("out") / "kernelslist.g").read_text() == "kernel-1.traceg\n"
    header, *parts = (trace.with_name("out") / "kernel-1.traceg").read_text().split("\ninsts = ")
    warps = [[line.strip() for line in part.partition("\n\n")[0].splitlines()] for part in parts]
    assert all(int(count) == len(lines) for count, *lines in warps)
    return notes, header, [lines for _, *lines in warps]


def rows(trace, sql):
    with warplens.open_trace(trace) as opened:
        return [tuple(row.values()) for row in opened.query(sql)]


def test_each_warps_instructions_are_written_as_the_tracer_would(record):
    trace = record(LISTING, "instruction-trace", registers=REGISTERS, path=PATH, grid=3, threads=64)
    notes, header, warps = exported(trace)
    assert warps == [WHOLE] * 6 and not notes
    assert "-binary version = 90\n" in header and "-accelsim tracer version = 5\n" in header


def test_accesses_alone_end_in_an_exit(record, tmp_path):
    trace = record(LISTING, "memory-trace", registers=REGISTERS, path=PATH, grid=2, threads=40)
    notes, _, warps = exported(trace)
    accesses, exit = [WHOLE[1], WHOLE[5], WHOLE[7]], "0 0090 {:08x} 0 EXIT 0 0 0".format
    assert warps == [[*accesses, exit(ALL)], [*accesses, exit(0xFF)]] * 2
    assert "only accesses" in notes[0]
    import_files([tmp_path / "out"], tmp_path / "again")
    traffic = "SELECT global_requests, global_sectors, local_requests FROM launches"
    assert rows(tmp_path / "again", traffic) == rows(trace, traffic) == [(8, 4 * (2 + 3), 4)]


def test_a_warp_with_no_access_is_still_listed(record):
    """Lanes 8 to 31 make it, and the second warp has none of those."""
    path = [Step(0), Step(1, 0xFFFFFF00), Step(2)]
    trace = record(
        "STS [R6], RZ", "memory-trace", registers=REGISTERS, path=path, grid=2, threads=40
    )
    assert [len(lines) for lines in exported(trace)[2]] == [2, 1, 2, 1]


def test_other_records_cannot_be_exported(record):
    trace = record("MOV R0, R6 // R0 <-", "register-values", registers=REGISTERS)
    with pytest.raises(FormatError, match="--probe instruction-trace"):
        exported(trace)
    assert not any(trace.with_name("out").glob("*"))


def test_findings_claim_only_what_machine_code_tells(record):
    path = [Step(0), Step(1), *[Step(2, 0x1)] * 200, Step(3)]
    trace = record(
        "@!P1 BRA 0x30\nSTL [R1], R6", registers=REGISTERS | {"P1": LANE == 0}, path=path
    )
    assert rows(trace, "SELECT divergent_branches, idle_lanes FROM launches") == [(1, None)]
    ((kind, advice),) = rows(trace, "SELECT kind, message FROM findings")
    assert kind == "local_memory" and "a spilled register" in advice
