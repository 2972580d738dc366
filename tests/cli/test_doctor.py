import re

import pytest

from warplens import toolkit
from warplens.cli import doctor


def test_a_working_installation_is_ready(warplens_cli):
    result = warplens_cli("doctor")
    assert result.returncode == 0
    assert re.search(r"^ok +nvcc +CUDA \d+", result.stdout, re.MULTILINE)


def test_a_missing_compiler_gets_a_remedy_and_is_no_failure(monkeypatch, capsys):
    monkeypatch.setattr(toolkit, "find", lambda tool: None)
    with pytest.raises(SystemExit) as ending:
        doctor.doctor([])
    assert ending.value.code == 0
    assert re.search(r"missing +nvcc.*pip\s+install", capsys.readouterr().out, re.DOTALL)
