"""Runs the OpenCL cases under Oclgrind and under `--check`, and prints both verdicts.

    python -m tests.check.oclgrind

It fails if ours is wrong, if a disagreement has no explanation, or if one is explained that no
longer occurs.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.check import suite

_KINDS = {
    "race": "data race",
    "uninitialized": "[Uu]ninitialized (?:value|address|index)",
    "barrier": "divergence",
}

_REASONS = {
    "Its compiler has every work-item load the word, and it counts those that drop the value": [
        "lone_item_chooses",
        "lone_item_keeps_a_total",
        "lone_item_named_by_data",
        "lone_item_keeps_a_maximum",
    ],
    "Its compiler accesses the whole vector where the source names an element": [
        "element_never_set (mended)",
        "vector_filled_by_two_groups",
        "vector_updated_by_two_groups",
        "vector_of_bytes_filled_in_turn",
        "vector_of_three",
    ],
    "It crashes with --uninitialized": ["vector_filled_by_one_item"],
    "It reports a copy of padding": ["copy_small_padding", "copy_nested_padding"],
    "It orders work-items by barriers alone, not by fences and atomics": [
        "lock_without_fences (mended)",
        "last_group_sums (mended)",
        "spin_lock",
    ],
    "It counts the plain load that starts a compare-and-swap loop, which only costs a retry": [
        "swap_loop_on_float",
        "swap_loop_on_double",
    ],
    "OpenCL forbids an exit before a barrier, but NVIDIA's GPUs, like ours, do not wait for it": [
        "exit_before_a_barrier",
        "exit_after_writing_a_result",
        "exit_from_a_loop_with_a_result",
        "exit_with_the_same_result",
        "exit_after_a_barrier_in_a_loop",
        "exit_at_either_of_two_checks",
    ],
    "OpenCL wants CLK_GLOBAL_MEM_FENCE here, but PTX has one barrier, which orders all memory": [
        "local_fence_for_global_data"
    ],
    "It does not count clEnqueueFillBuffer as a write": ["sum_into_a_fresh_buffer (mended)"],
    "It counts a copy of an unwritten buffer as a write": ["copy_of_a_fresh_buffer (faulty)"],
}
EXPLANATIONS = {case: reason for reason, cases in _REASONS.items() for case in cases}


def their_kinds(program, version, name, kinds):
    """Each case runs alone, as some crash Oclgrind."""

    def run(*options):
        command = ["oclgrind", *options, "--num-threads", "1", "--max-errors", "100000"]
        command += [program, suite.KERNELS, version, name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        found = {kind for kind, words in _KINDS.items() if re.search(words, done.stderr)}
        return found | ({"crash"} if done.returncode else set())

    found = run("--data-races")
    if "same_value" in kinds and "race" in run("--data-races", "--uniform-writes") - found:
        found.add("same_value")
    # After a race or a missed barrier, it would also report the reads that came too early.
    if not kinds & {"race", "barrier"}:
        found |= run("--uninitialized")
    return found


def main():
    if not shutil.which("oclgrind"):
        sys.exit("Oclgrind is missing: apt install oclgrind")
    failures = agreements = 0
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "suite")
        source = suite.KERNELS.with_name("suite.cpp")
        subprocess.run(["c++", "-std=c++17", source, "-lOpenCL", "-o", program], check=True)
        print(f"{'case':44}{'warplens':16}Oclgrind")
        for version in suite.VERSIONS:
            verdicts = suite.judge(Path(scratch, version), program, suite.KERNELS, version)
            for name, marks in suite.OPENCL.items():
                if not marks and version == "faulty":
                    continue
                wanted = marks if version == "faulty" else set()
                ours = {finding.kind for finding in verdicts.findings[name]}
                theirs = their_kinds(program, version, name, {mark.kind for mark in wanted})
                case = f"{name} ({version})" if marks else name
                print(f"{case:44}{_spelt(ours):16}{_spelt(theirs)}", flush=True)
                explanation = EXPLANATIONS.get(case)
                if verdicts.findings[name] != wanted:
                    failures, explanation = failures + 1, "FAILED: our verdict is wrong"
                elif (ours != theirs) != bool(explanation):
                    failures, explanation = failures + 1, "FAILED: the explanations are out of date"
                if explanation:
                    print(f"    {explanation}")
                agreements += not explanation
    print(f"{agreements} agree, {len(EXPLANATIONS)} are explained, {failures} failed")
    sys.exit(bool(failures))


def _spelt(kinds):
    return ", ".join(sorted(kinds)) or "quiet"


if __name__ == "__main__":
    main()
