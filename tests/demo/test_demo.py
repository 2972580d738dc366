import re
import shlex
from importlib import resources
from pathlib import Path

import pytest

import warplens
from tests.analysis.traces import record
from warplens import ptx, toolkit
from warplens.analysis import open_trace
from warplens.cli.demo import demo

ROOT = Path(__file__).parent.parent.parent
FILES = resources.files("warplens.demo")


def test_the_demo_finds_three_mistakes_with_no_compiler(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(toolkit, "find", lambda tool: None)
    demo.callback(tmp_path, force=False)
    with open_trace(tmp_path) as trace:
        assert [(row["kernel"], row["kind"]) for row in trace.query("FROM findings")] == [
            ("move_structs", "uncoalesced"),
            ("transpose_tiled", "bank_conflict"),
            ("sum_interleaved", "divergence"),
        ]
    assert "= tile[x][y];" in capsys.readouterr().out


@pytest.mark.slow
def test_the_demo_replaces_its_own_trace_and_its_hints_work(warplens_cli):
    warplens_cli("demo")
    hints = re.findall(r"warplens (report .*|query .*)", warplens_cli("demo").stdout)
    assert [warplens_cli(*shlex.split(hint)).returncode for hint in hints] == [0, 0]


def test_the_demo_keeps_another_programs_trace(warplens_cli, tmp_path):
    record(tmp_path / "demo.warplens", 1)
    assert "--force" in warplens_cli("demo").stderr


def test_the_bundled_ptx_matches_the_source(compile_cuda):
    def memory_lines(text):
        module = ptx.Module(text)
        return {
            (name, item.positions[0].line, item.opcode.split(".")[0], item.opcode.split(".")[1])
            for name in module.kernels
            for item in module.functions[name].body
            if isinstance(item, ptx.Instruction) and item.opcode.startswith(("ld.", "st."))
        }

    bundled = (FILES / "demo.ptx").read_text()
    fresh = compile_cuda(FILES / "demo.cu", flags=["-ptx", "-arch=sm_80"]).read_text()
    assert memory_lines(bundled) == memory_lines(fresh)
    assert re.findall(r'"(.*)"', bundled) == ["demo.cu"]


def test_the_manuals_examples_run(warplens_cli, tmp_path, monkeypatch, capsys):
    warplens_cli("demo")
    found = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/traces.md").read_text(), re.S)
    blocks = {language: text for language, text in found if "demo.warplens" in text}
    assert "move_structs" in warplens_cli(*shlex.split(blocks["sh"])[1:]).stdout
    monkeypatch.chdir(tmp_path)
    exec(blocks["python"], {})
    assert capsys.readouterr().out == "transpose_tiled 23\n"


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("matvec.cu", [], [("uncoalesced", 9)]),
        ("histogram.cu", [], [("bank_conflict", 18)]),
        ("histogram.cu", ["-DCOPIES=32"], []),
    ],
)
def test_the_examples_get_their_findings(
    compile_cuda, warplens_cli, tmp_path, name, flags, expected
):
    program = compile_cuda(ROOT / "examples" / name, flags=flags)
    assert warplens_cli("run", "-o", "trace", "--", program).stdout == "correct\n"
    with warplens.open_trace(tmp_path / "trace") as trace:
        assert [(row["kind"], row["line"]) for row in trace.query("FROM findings")] == expected
