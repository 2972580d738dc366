import subprocess
import sys

import pytest

from warplens.probe import ProbeError, loading

OPTIONS = """
    found = probe.option("n", 1), probe.option("x", 0.5), probe.option("on", False)
    name = probe.option("name", "")
    probe.on_exit(lambda: (*found, name))
"""


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", (1, 0.5, False, "")),
        (":n=0x10,x=2", (16, 2.0, False, "")),
        (": on = Yes , n=010,name=ns::f=g,", (10, 0.5, True, "ns::f=g")),
    ],
)
def test_options_take_the_type_of_their_default(given, expected, write_probe):
    assert loading.load(f"{write_probe(OPTIONS)}{given}").callbacks.exit[0]() == expected


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("inject-fault:bits=3", "no option bits. Is it bit?"),
        ("inject-fault:bit=high", "bit must be an integer, not 'high'"),
        ("inject-fault:bit=64", "from 0 to 63"),
        ("inject-fault:bit", "as key=value"),
        ("inject-fault:bit=1,bit=2", "given twice"),
        ("blocks:bit=1", "It has none"),
        ("bank-conflict", "Is it bank-conflicts?"),
        ("absent.py", "no such file"),
        (".", "Is a directory"),
        ("x" * 300, "too long"),
    ],
)
def test_a_wrong_name_or_option(spec, words):
    with pytest.raises(ProbeError) as caught:
        loading.load(spec)
    assert words in str(caught.value)


def test_a_bare_cuda_file_is_answered_with_a_probe_for_it(tmp_path):
    (tmp_path / "tool.cu").write_text("__device__ void my_function(bool, long) {}")
    with pytest.raises(ProbeError) as caught:
        loading.load(str(tmp_path / "tool.cu"))
    lines = [line[4:] for line in str(caught.value).splitlines() if line.startswith("    ")]
    (tmp_path / "tool.py").write_text("\n".join(lines))
    assert len(loading.load(str(tmp_path / "tool.py")).libraries) == 1


def test_a_file_as_windows_saves_it(tmp_path):
    text = '"""Größe."""\nfrom warplens import probe\n@probe.before\ndef f(at):\n\tat.%s\n'
    path = tmp_path / "My Probe: 1.PY"
    path.write_text(text % "lane", "utf-8-sig", newline="\r\n")
    assert loading.load(str(path)).summary == "Größe."
    path.write_text(text % "lain", "utf-8-sig", newline="\r\n")
    with pytest.raises(ProbeError, match=r"PY:5: "):
        loading.load(str(path))
    path.write_text(text % "lane", "utf-16")
    with pytest.raises(ProbeError, match="UTF-8"):
        loading.load(str(path))


def test_each_bundled_probe_has_a_summary_and_loads_by_any_spelling():
    for name, summary in loading.bundled():
        probe = loading.load(name.upper().replace("-", "_"))
        assert (probe.name, probe.summary) == (name, summary)
        assert summary.endswith(".")


def test_importing_needs_neither_numpy_nor_the_engine():
    code = "import sys, warplens.probe; print({'numpy', 'warplens.engine'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
