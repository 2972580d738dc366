"""Help texts, and what the command line says about a typing mistake."""

import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from tests.analysis.traces import record
from warplens.cli.app import app
from warplens.errors import WarplensError

ROOT = click.Context(app)
COMMANDS = {name: app.get_command(ROOT, name) for name in app.list_commands(ROOT)}


def warplens(*words, columns=80):
    done = CliRunner().invoke(app, words, terminal_width=columns)
    if isinstance(done.exception, WarplensError):
        return done.exit_code, str(done.exception)
    return done.exit_code, done.output


def test_every_command_is_listed_with_its_whole_summary():
    status, text = warplens("--help")
    assert status == 0 and "..." not in text.partition("\n")[2]
    for name, command in COMMANDS.items():
        summary = command.help.partition(".\n")[0].partition(". ")[0]
        assert f" {name} {summary}" in " ".join(text.split())


@pytest.mark.parametrize("columns", [50, 80])
@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_and_fits(name, columns):
    status, text = warplens("help", name, columns=columns)
    assert (status, text) == warplens(name, "-h", columns=columns) and status == 0
    for option in COMMANDS[name].params:
        if isinstance(option, click.Option):
            assert option.help and option.help in " ".join(text.split())
            assert all(spelling in text for spelling in option.opts)
    prose = [line for line in text.splitlines() if not line.startswith("  warplens ")]
    assert max(map(len, prose)) <= columns and "<=" not in text


def test_examples_are_valid_command_lines():
    lines = [line for each in COMMANDS.values() for line in each.examples]
    lines = [re.sub(r" [>|] .*", "", line) for line in lines if line.startswith("warplens ")]
    assert len(lines) > 20
    for _, name, *words in map(shlex.split, lines):
        COMMANDS[name].make_context(name, words, ROOT)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    record(folder / "app.warplens", 32)
    for name in "app.cu", "train.py", "solver.cpp":
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("line", "status", "advice"),
    [
        ("reprot", 2, "Did you mean `warplens report`?"),
        ("profile ./app", 2, "Did you mean `warplens run`?"),
        ("app.cu 3", 2, "warplens run -- app.cu 3"),
        ("app.warplens", 2, "warplens report app.warplens"),
        ("--check run ./app", 2, "It belongs to `warplens run`."),
        ("report app.warplens --check", 2, "It belongs to `warplens run`."),
        ("run --gpu a100 ./app", 2, "--simulate GPU models one"),
        ("run --simulat a100 ./app", 2, "--simulate"),
        ("run --check", 2, "Name the program"),
        ("run --simulate app.cu", 2, "--simulate a100 app.cu"),
        ("report", 2, "Traces in this folder: app.warplens"),
        ("report app", 1, "app does not exist. Did you mean app.warplens?"),
        ("diff app.warplens ap.warplens", 1, "Did you mean app.warplens?"),
        ("whatif app.cu", 1, "app.cu is not a trace. Did you mean app.warplens?"),
        ("report other.warplens", 1, "other.warplens does not exist. A trace is"),
        ("report app.warplens --kernels cpoy", 1, "Did you mean copy?"),
        ("report app.warplens --kernels gemm", 1, "The trace has copy."),
        ("probes sector", 1, "Did you mean sectors?"),
    ],
)
def test_a_mistake_gets_its_remedy(line, status, advice, folder, monkeypatch):
    monkeypatch.chdir(folder)
    got, text = warplens(*line.split())
    assert got == status and advice in text


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("train.py 3", "warplens run -- python train.py 3"),
        ("solver.cpp", "c++ -O2 -g solver.cpp -o solver"),
        ("-o app.warplens app.cu", "already exists"),
    ],
)
def test_run_refuses_before_it_does_any_work(line, advice, folder, warplens_cli):
    done = warplens_cli("run", *line.split(), cwd=folder)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and advice in done.stderr


def test_a_command_does_not_load_the_others():
    code = (
        "import sys; from warplens.cli.app import app;"
        "app(['run', '--help'], standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert {name for name in COMMANDS if f"warplens.cli.{name}" in loaded} == {"run"}
    assert not loaded & {"numpy", "duckdb", "pyarrow", "llvmlite"}
