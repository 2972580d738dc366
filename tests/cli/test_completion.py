"""Tab, pressed in real shells."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.terminal import on_a_terminal
from warplens.cli.choices import bundled_probes
from warplens.probe import loading

BIN = Path(sys.executable).parent
# Each shell's command, and a line that turns completion on and makes Ctrl-T print the command line.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        """eval "$(warplens completion bash)"; """
        """show() { printf '<<%s>%s\\n' "$READLINE_LINE" '>'; }; bind -x '"\\C-t": show'""",
    ),
    "zsh": (
        ["zsh", "-f"],
        """eval "$(warplens completion zsh)"; show() { printf '<<%s>%s\\n' "$BUFFER" '>'; }"""
        "; zle -N show; bindkey -e; bindkey '^T' show",
    ),
}
COMPLETED = {
    "rep": "report ",
    "run --simul": "run --simulate ",
    "run --simulate a1": "run --simulate a100 ",
    "run --arch=sm_9": "run --arch=sm_90 ",
    "simulate t --set l2.set": "simulate t --set l2.sets=",
    "run --probe bank": "run --probe bank-conflicts ",
    "run --probe min": "run --probe mine.py ",
    "run --set l2.sets=4 -- ./min": "run --set l2.sets=4 -- ./mine.py ",
    "report m": r"report my\ trace",
    "report r": "report runs/",
    "diff t runs/": "diff t runs/after",
}


@pytest.fixture
def surroundings(tmp_path):
    for trace in "my trace", "runs/after":
        (tmp_path / trace).mkdir(parents=True)
        (tmp_path / trace / "manifest.json").touch()
    (tmp_path / "mine.py").touch()
    (tmp_path / "runs" / "another folder").mkdir()
    path = f"{BIN}:{os.environ['PATH']}"
    return {"cwd": tmp_path, "env": os.environ | {"PATH": path, "HOME": tmp_path, "TERM": "vt100"}}


def need(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, surroundings):
    need(shell)
    command, setup = SHELLS[shell]
    with on_a_terminal(command, **surroundings) as terminal:
        terminal.type(f"{setup}; echo $((6 * 7))ready\n")
        terminal.read_until("42ready")
        for typed, expected in COMPLETED.items():
            terminal.type(f"\x15warplens {typed}\t\x14")
            (line,) = re.findall("<<warplens (.*)>>", terminal.read_until(">>"))
            # After a trace, bash puts a slash and zsh a space.
            assert line in (
                [expected + end for end in "/ "] if expected[-1].isalpha() else [expected]
            )


def test_fish_completes(surroundings):
    need("fish")
    expected = {"run --arch=sm_9": "--arch=sm_90", "report m": "my trace", "rep": "report"}
    asks = (f"complete -C 'warplens {typed}'" for typed in expected)
    script = "; ".join(["warplens completion fish | source", *asks])
    done = subprocess.run(
        ["fish", "--no-config", "-c", script], capture_output=True, text=True, **surroundings
    )
    assert [line.partition("\t")[0] for line in done.stdout.splitlines()] == [*expected.values()]


def test_the_probes_on_offer_are_those_that_load():
    assert list(bundled_probes()) == [name for name, _ in loading.bundled()]
