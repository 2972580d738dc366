"""Run the `cudapy` tests of numba-cuda under warplens. The exit status is 1 if under 90% pass."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.conftest import ROOT, WARPLENS
from tests.suites import parser_of_options

HERE = Path(__file__).parent
FOLDER = ROOT / "build" / "numba-suite"
JOURNAL = FOLDER / "journal.jsonl"
TESTS = Path(importlib.util.find_spec("numba_cuda").origin).parent / "numba/cuda/tests/cudapy"
PACKAGE = "numba.cuda.tests.cudapy"
TARGET = 0.9
TESTS_IN_A_PROCESS = 100
SECONDS_FOR_A_TEST = 600

# Only for the report: the first that is found in a test's outcome, name and message. Other failures
# are grouped by the message's start.
CAUSES = {
    "Numba expects it to fail": "skipped: Numba expects it to fail",
    "FP8 is not supported|CC 9.0 needed": "skipped: it needs a newer GPU than sm_80",
    "more than 1 gpus|two GPUs|two different CCs": "skipped: it needs two GPUs",
    "[Nn]ecessary binaries|curand_kernel.h": "skipped: it needs files that the wheels lack",
    "^skipped": "skipped: Numba disables it, or means it for another system",
    r"test_caching.py.* AssertionError: \d+ != \d+ : \[": "failed: it looks in the real cache",
    "cuIpcGetMemHandle": "failed: it shares memory between processes",
    "test_no_lineinfo": "failed: it expects no line info",
    "cpointer_arguments.*ILLEGAL_ADDRESS|struct_model_type_arr.*ILLEGAL_ADDRESS": (
        "failed: its kernel overruns an array"
    ),
    "called cuRAND": "failed: it calls cuRAND",
}


def pytest(name, files, *options, wanted=()):
    """Output goes to a log of this name."""
    variables = {
        "NUMBA_SUITE_JOURNAL": str(JOURNAL),
        "NUMBA_SUITE_SECONDS": str(SECONDS_FOR_A_TEST),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONPATH": str(FOLDER / "plugin"),
    }
    if wanted:
        (FOLDER / f"{name}.json").write_text(json.dumps(wanted))
        variables["NUMBA_SUITE_WANTED"] = str(FOLDER / f"{name}.json")
    modules = [f"{PACKAGE}.{Path(file).stem}" for file in files]
    command = [
        *(WARPLENS, "run", "-o", f"{name}.trace", "--"),
        *(sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", TESTS, *options),
        *("-p", "numba_plugin", "-p", "no:cacheprovider", "-p", "no:faulthandler"),
        *("--tb", "short"),
        *("-o", "consider_namespace_packages=true", "--import-mode", "importlib"),
        *("--pyargs", *modules),
    ]
    with (FOLDER / f"{name}.log").open("a") as log:
        arguments, env = list(map(str, command)), os.environ | variables
        subprocess.run(arguments, cwd=FOLDER, env=env, stdout=log, stderr=log, check=False)
    shutil.rmtree(FOLDER / f"{name}.trace", ignore_errors=True)


def outcomes():
    """The latest outcome and message of each test."""
    lines = JOURNAL.read_text().splitlines() if JOURNAL.exists() else []
    return {test: (outcome, detail) for test, outcome, detail in map(json.loads, lines)}


def waiting():
    return [test for test, (outcome, _) in outcomes().items() if outcome == "waiting"]


def file_of(test):
    return test.partition("::")[0]


def run(batch):
    """A process ends at a crash or a kernel's fault, and another takes the tests that are left."""
    name = Path(file_of(batch[0])).stem
    while batch:
        pytest(name, dict.fromkeys(map(file_of, batch)), wanted=batch)
        left = set(waiting())
        if left.issuperset(batch):
            return
        batch = [test for test in batch if test in left]
    print(f"{len(left):,} tests to go", file=sys.stderr)


def batches(tests):
    """Whole files, as a process takes seconds to start."""
    found = []
    for test in tests:
        last = found[-1] if found else None
        if not last or (len(last) >= TESTS_IN_A_PROCESS and file_of(last[-1]) != file_of(test)):
            found.append([])
        found[-1].append(test)
    return found


def cause_of(test, outcome, detail):
    if outcome == "waiting":
        return "not run"
    text = f"{outcome} {test} {detail}"
    known = (cause for pattern, cause in CAUSES.items() if re.search(pattern, text))
    start = detail.partition("\n")[0][:100]
    return next(known, f"{outcome}: {start}")


def report(list_tests):
    results, groups = outcomes(), defaultdict(list)
    for test, (outcome, detail) in results.items():
        if outcome != "passed":
            groups[cause_of(test, outcome, detail)].append(test)
    for cause, tests in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"{len(tests):5}  {cause}")
        for test in tests if list_tests else ():
            print(f"         {test}")
    passed = len(results) - sum(map(len, groups.values()))
    print(f"passed {passed:,} / {len(results):,} ({passed / len(results):.1%}); logs: {FOLDER}")
    return passed >= TARGET * len(results)


def main():
    parser = parser_of_options(__doc__)
    parser.add_argument("--list", action="store_true", help="name the tests that did not pass")
    arguments = parser.parse_args()
    if not arguments.again:
        shutil.rmtree(FOLDER, ignore_errors=True)
    # On its own, as this folder's conftest.py and file names are not for Numba's tests to see.
    (FOLDER / "plugin").mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "numba_plugin.py", FOLDER / "plugin")
    if not outcomes():
        pytest("collection", sorted(TESTS.glob("test_*.py")), "--collect-only", "-q")
    if not outcomes():
        sys.exit(f"No tests were collected: see {FOLDER}/collection.log")
    chosen = [
        test
        for test, (outcome, _) in outcomes().items()
        if outcome != "passed" and re.search(arguments.only, test)
    ]
    with JOURNAL.open("a") as journal:
        journal.writelines(json.dumps([test, "waiting", ""]) + "\n" for test in chosen)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(run, batches(chosen)))
    return 0 if report(arguments.list) else 1


if __name__ == "__main__":
    sys.exit(main())
