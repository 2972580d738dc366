import signal
import subprocess

from tests.analysis.traces import record
from tests.conftest import WARPLENS


def test_over_ssh_it_says_how_to_reach_the_page(tmp_path):
    command = [WARPLENS, "view", record(tmp_path / "t", 1), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={"SSH_CONNECTION": "a 1 b 22"}, **pipes) as viewer:
        try:
            port = viewer.stdout.readline().rpartition(":")[2].partition("/")[0]
            advice = [viewer.stderr.readline() for _ in range(2)][1]
        finally:
            viewer.send_signal(signal.SIGINT)
    assert f"ssh -L {port}:127.0.0.1:{port}" in advice
