import os
import subprocess
import sys

from tests.cli.terminal import on_a_terminal

SLOW_JOB = """
from warplens.cli import messages
messages._QUIET_S, messages._TICK_S = 0, 0.01
with messages.working("reading \\x1b[2J"):
    input()
    messages.say("half way")
print("the result")
"""


def test_a_terminal_shows_slow_work_until_it_ends():
    environment = os.environ | {"TERM": "vt100"}
    with on_a_terminal([sys.executable, "-c", SLOW_JOB], env=environment) as terminal:
        assert r"warplens: reading \x1b[2J (0 s)" in terminal.read_until(" s)")
        terminal.type("\n")
        rest = terminal.read_until("the result\r\n")
    left_on_screen = [line.rpartition("\r\x1b[K")[2] for line in rest.split("\r\n")]
    assert left_on_screen[-3:] == ["warplens: half way", "the result", ""]


def test_a_pipe_gets_no_status():
    job = SLOW_JOB.replace("input()", "import time; time.sleep(0.1)")
    done = subprocess.run([sys.executable, "-c", job], capture_output=True, text=True, check=True)
    assert (done.stderr, done.stdout) == ("warplens: half way\n", "the result\n")
