from pathlib import Path


def test_a_buffer_that_is_never_released_is_a_warning(compile_host, warplens_cli):
    done = warplens_cli("run", "--check", compile_host(Path(__file__).with_name("leaking.c")))
    summary = " ".join(done.stderr.split())
    assert "20 bytes in 1 allocation from clCreateBuffer at leaking.c:7 were never" in summary
    assert "Checked no launch, only for leaks: 1 warning." in summary
    assert done.returncode == 0
