"""Run piglit's OpenCL program tests under PoCL and under warplens.

The exit status is 1 if warplens passes under 95% of the files that PoCL passes and that need no
images. A skip is not a pass. PoCL's logs are kept, so only the first run waits for it.

Some of piglit's kernels overrun their buffers, which warplens stops. So each failure is tried again
with --keep-going, for a second figure that the exit status ignores.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.conftest import ROOT, WARPLENS
from tests.suites import parser_of_options

FOLDER = ROOT / "build" / "piglit"
PIGLIT = FOLDER / "files"
PARTS = ("bin/cl-*", "lib/libpiglitutil.so*", "lib/libpiglitutil_cl.so*", "*tests/cl/*")
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
OPTIONS = {"warplens": (), "keep-going": ("--keep-going",)}
TARGET = 0.95
TESTS_IN_A_RUN = 20
SECONDS_FOR_A_TEST = 300

# Each test is a process with a log of its own. The arguments are the logs' folder and the tests.
SCRIPT = f"""
export LD_LIBRARY_PATH="$PWD/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
logs=$1; shift
for test; do
    case $test in bin/*) tester= ;; *) tester=bin/cl-program-tester ;; esac
    mkdir -p "$(dirname "$logs/$test")"
    timeout {SECONDS_FOR_A_TEST} $tester "$test" > "$logs/$test.part" 2>&1
    mv "$logs/$test.part" "$logs/$test.log"
done
"""


def fetch():
    """The package would install 2 GB, so only its OpenCL parts are unpacked."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not any(FOLDER.glob("piglit_*.deb")):
        subprocess.run(["apt-get", "download", "piglit"], cwd=FOLDER, check=True)
    [package] = FOLDER.glob("piglit_*.deb")
    (draft := FOLDER / "unpacking").mkdir(exist_ok=True)
    wanted = [f"./usr/lib/*/piglit/{part}" for part in PARTS]
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        command = ["tar", "x", "--strip-components=5", "--wildcards", *wanted]
        subprocess.run(command, stdin=deb.stdout, cwd=draft, check=True)
    draft.rename(PIGLIT)


def matching(*patterns):
    paths = (path for pattern in patterns for path in PIGLIT.glob(pattern))
    return sorted(str(path.relative_to(PIGLIT)) for path in paths)


def program_tests():
    folders = ("tests/cl/program", "generated_tests/cl")
    return matching(*(f"{at}/**/*.{kind}" for at in folders for kind in ("cl", "program_test")))


def api_tests():
    found = matching("bin/cl-api-*", "bin/cl-custom-*", "bin/cl-program-*")
    return [test for test in found if test != "bin/cl-program-tester"]


def needs_images(test):
    if test.startswith("bin/"):
        return bool(re.search("image|sampler", test))
    return bool(re.search(rb"arg_(in|out): *\d+ +(image|sampler)", (PIGLIT / test).read_bytes()))


def log_of(platform, test):
    return FOLDER / platform / f"{test}.log"


def outcome(platform, test):
    if not log_of(platform, test).exists():
        return "not run"
    results = re.findall(rb'PIGLIT: {"result": "(\w+)"', log_of(platform, test).read_bytes())
    return results[-1].decode() if results else "crash"


def failures(tests):
    return [test for test in tests if outcome("warplens", test) == "fail"]


def run(platform, tests):
    command = ["sh", "-c", SCRIPT, "piglit", FOLDER / platform, *tests]
    if platform == "pocl":
        variables = {"OCL_ICD_VENDORS": str(POCL), "POCL_CACHE_DIR": str(FOLDER / "pocl-cache")}
        subprocess.run(command, cwd=PIGLIT, env=os.environ | variables, check=False)
    else:
        name = FOLDER / platform / tests[0].replace("/", "-")
        warplens = [WARPLENS, "run", *OPTIONS[platform]]
        command = [*warplens, "-o", f"{name}.trace", "--", *command]
        with Path(f"{name}.report").open("w") as log:
            subprocess.run(command, cwd=PIGLIT, stdout=log, stderr=log, check=False)
        shutil.rmtree(f"{name}.trace", ignore_errors=True)
    print(f"{platform}: ran up to {tests[-1]}", file=sys.stderr)


def run_all(platform, tests, jobs):
    (FOLDER / platform).mkdir(exist_ok=True)
    for test in tests:
        log_of(platform, test).unlink(missing_ok=True)
    batches = [tests[at : at + TESTS_IN_A_RUN] for at in range(0, len(tests), TESTS_IN_A_RUN)]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda batch: run(platform, batch), batches))


def report(tests):
    ours = {test: outcome("warplens", test) for test in tests}
    peers = {test: outcome("pocl", test) for test in tests}
    overrun = {test for test in failures(tests) if outcome("keep-going", test) == "pass"}
    for test in tests:
        if ours[test] != "pass" and not ours[test] == peers[test] == "skip":
            note = "; needs images" if needs_images(test) else ""
            note += "; passes with --keep-going" if test in overrun else ""
            print(f"{ours[test]:8}{test} (PoCL: {peers[test]}{note})")
    for name, outcomes in (("PoCL", peers), ("warplens", ours)):
        counts = ", ".join(f"{n} {each}" for each, n in Counter(outcomes.values()).most_common())
        print(f"{name}: {counts}, of {len(tests)}")
    required = [test for test in tests if peers[test] == "pass" and not needs_images(test)]
    if not required:
        sys.exit(f"PoCL passed none that needs no images: see {FOLDER / 'pocl'}")
    passed = sum(ours[test] == "pass" for test in required)
    print(
        f"warplens passes {passed} of the {len(required)} that PoCL passes and that need no images "
        f"({passed / len(required):.1%})"
    )
    lenient = passed + len(overrun.intersection(required))
    print(f"With --keep-going, {lenient} ({lenient / len(required):.1%}). Logs: {FOLDER}")
    return passed >= TARGET * len(required)


def main():
    parser = parser_of_options(__doc__)
    parser.add_argument("--api", action="store_true", help="run piglit's tests of the API instead")
    arguments = parser.parse_args()
    if not POCL.exists():
        sys.exit("The comparison needs PoCL: apt install pocl-opencl-icd")
    if not PIGLIT.exists():
        fetch()
    tests = api_tests() if arguments.api else program_tests()
    tests = [test for test in tests if re.search(arguments.only, test)]
    run_all("pocl", [test for test in tests if outcome("pocl", test) == "not run"], arguments.jobs)
    left = [test for test in tests if not arguments.again or outcome("warplens", test) != "pass"]
    run_all("warplens", left, arguments.jobs)
    run_all("keep-going", failures(left), arguments.jobs)
    return 0 if report(tests) else 1


if __name__ == "__main__":
    sys.exit(main())
