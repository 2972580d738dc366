"""warplens counts what Nsight Compute counted on a GPU. counters/record.py made the CSV files.

Sectors and wavefronts are compared with those of the source page. The L1 cache's own count of
sectors is the same, except that it counts one again for each lane whose atomic repeats an address.
"""

import json

import pytest

from tests.hardware.counters.record import PROGRAMS, read

WARPS = 4  # in each launch of patterns.cu

GLOBAL = {"global_requests": "global_requests", "global_sectors": "source_sectors"}

# Where the hardware needs other than the wavefronts that PTX's accesses are defined to cost:
# ours, worked out by hand, and the hardware's, for one warp.
DIFFERENT_WAVEFRONTS = {
    # Two groups of a wide load are served at once if their lanes read the same values in pairs.
    "shared_8_bytes_broadcast": (2, 1),
    "shared_8_bytes_pairs": (2, 1),
    "shared_16_bytes_broadcast": (4, 2),
    "shared_16_bytes_pairs": (4, 2),
    "shared_16_bytes_alternate": (4, 2),
    # For an unused atomicAdd of 1, ptxas has an instruction that counts the lanes on each word.
    "shared_atomic_increment": (8, 1),
    # There is no shared atomic add of floats: ptxas makes a load and a compare-and-swap.
    "shared_atomic_float": (1, 3),
    # After one store, four loads with 4-way conflicts, which ptxas merges into a clean wide one.
    "shared_adjacent_words": (1 + 16, 1 + 4),
}


def recorded(program, column):
    return {row["kernel"]: int(row[column]) for row in read(program)}


@pytest.fixture
def count(compile_cuda, warplens_cli):
    """Profile a program, and give each column of the `launches` view by kernel."""

    def count(program):
        run = warplens_cli("run", "-o", "trace", "--", compile_cuda(PROGRAMS[program]))
        assert run.returncode == 0, run.stderr
        query = warplens_cli("query", "trace", "SELECT * FROM launches", "--format", "json")
        rows = json.loads(query.stdout)
        return {column: {row["kernel"]: row[column] for row in rows} for column in rows[0]}

    return count


@pytest.mark.parametrize("program", ["patterns", "benchmarks"])
def test_global_traffic_equals_the_hardware(program, count):
    counted = count(program)
    for ours, theirs in GLOBAL.items():
        assert counted[ours] == recorded(program, theirs)


def test_shared_wavefronts_equal_the_hardware_but_for_known_differences(count):
    expected = recorded("patterns", "source_wavefronts")
    for kernel, (ours, theirs) in DIFFERENT_WAVEFRONTS.items():
        assert expected[kernel] == WARPS * theirs
        expected[kernel] = WARPS * ours
    assert count("patterns")["shared_wavefronts"] == expected


def test_divergent_branches_equal_the_hardware_where_ptxas_keeps_the_branch(count):
    counted = count("patterns")["divergent_branches"]
    expected = recorded("patterns", "sass_divergent_branches")
    for kernel in "branch_by_warp", "branch_by_lane", "branch_uneven_loop":
        assert counted[kernel] == expected[kernel]
