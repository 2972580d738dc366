"""The server's guards, and `warplens view`."""

import contextlib
import http.client
import json
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.analysis.traces import record
from tests.conftest import WARPLENS
from tests.formats import examples
from tests.view.web import driver
from warplens.trace.reader import QueryError
from warplens.view.web.subjects import Subject, open_all
from warplens.viewing import subject


def ask(url, path="/", method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(
            method, path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.fixture(scope="module")
def url(counted):
    with driver.serving(counted) as url:
        yield url


@pytest.fixture
def copy(counted, tmp_path):
    return Path(shutil.copytree(counted, tmp_path / "copy"))


@pytest.mark.parametrize("path", ["/", "/records", "/page.js", "/changed"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "localhost.example.test:8642"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"},
        {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"},
    ],
)
def test_other_hosts_and_origins_are_refused(url, path, headers):
    assert ask(url, path, **headers) == (403, "warplens answers only its own page, at localhost.\n")


def test_a_link_from_elsewhere_and_a_forwarded_port_work(url):
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
    assert (ask(url, "/?view=source", **link)[0], ask(url, "/records", **link)[0]) == (200, 403)
    assert ask(url, "/records", Host="localhost:9000", Origin="http://localhost:9000")[0] == 200


@pytest.mark.parametrize(
    "path", ["/manifest.json", "/../server.py", "/%2e%2e/server.py", "/static"]
)
def test_no_file_is_served(url, path):
    assert ask(url, path)[0] == 404


def test_nothing_can_be_posted(url):
    assert ask(url, "/records", "POST")[0] == 405


def test_the_database_reads_only_the_trace(counted, tmp_path):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    with contextlib.ExitStack() as cleanup:
        ((_, reader),) = open_all([Subject(counted)], cleanup)
        assert reader.rows("SELECT count(*) AS n FROM main.launches") == [{"n": 6}]
        with pytest.raises(QueryError, match="Permission"):
            reader.rows("FROM read_csv(?)", [str(other)])


def link_out(trace):
    part = next((trace / "tables").iterdir())
    part.symlink_to(part.rename(trace.parent / part.name))


def cut(trace):
    next((trace / "tables").iterdir()).write_bytes(b"PAR1")


def postdate(trace):
    content = json.loads((trace / "manifest.json").read_text())
    (trace / "manifest.json").write_text(json.dumps(content | {"format": 99}))


@pytest.mark.parametrize("command", [["view", "--no-browser"], ["report", "--html", "r.html"]])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (link_out, "is a link to a file outside the trace"),
        (cut, "is damaged"),
        (postdate, "Upgrade warplens"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_a_bad_trace_gets_one_message(warplens_cli, copy, command, spoil, cause):
    spoil(copy)
    done = warplens_cli(*command, copy)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert not (copy.parent / "r.html").exists()


def test_a_trace_that_is_damaged_later_gets_a_message(viewer, copy):
    page = viewer(copy, view="network")
    for part in (copy / "tables").iterdir():
        part.write_bytes(b"PAR1")
    assert "is damaged" in page.go(view="source").text("#notices")


def test_a_trace_that_is_recorded_again_is_offered_anew(viewer, copy):
    page = viewer(copy)
    assert "move_structs" in page.text()
    shutil.rmtree(copy)
    record(copy, 32)
    with page.page.expect_navigation():
        page.page.get_by_role("button", name="Reload").click()
    assert "move_structs" not in page.settle().text()
    assert "copy" in page.text()


def test_a_tab_never_mixes_its_trace_with_one_that_another_tab_loaded(viewer, copy):
    page = viewer(copy, view="network")
    shutil.rmtree(copy)
    record(copy, 32)
    assert ask(page.url)[0] == 200
    assert "has changed on disk" in page.go(view="overview").text("#notices")
    assert page.page.title().startswith("Network")


def test_a_growing_log_is_imported_again(tmp_path):
    (log := tmp_path / "gpgpusim_visualizer.log").write_text(examples.sample(500, 0, 7))
    with contextlib.ExitStack() as cleanup:
        growing = subject(log, cleanup)

        def last_cycle():
            with contextlib.ExitStack() as inner:
                ((_, reader),) = open_all([growing], inner)
                return reader.rows("SELECT max(cycle) AS last FROM main.samples")[0]["last"]

        assert (last_cycle(), growing.has_changed()) == (500, False)
        log.write_text(log.read_text() + examples.sample(1000, 0, 7))
        assert growing.has_changed()
        growing.refresh()
        assert (last_cycle(), growing.has_changed()) == (1000, False)
    assert list(tmp_path.iterdir()) == [log]


def test_the_command_serves_on_loopback_until_it_is_interrupted(counted, warplens_cli):
    command = [WARPLENS, "view", "--no-browser", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, counted], **pipes) as server:
        try:
            url = server.stdout.readline().strip()
            port = urlsplit(url).port
            assert "move_structs" in ask(url, "/records")[1]
            listeners = Path("/proc/net/tcp").read_text()
            assert f"0100007F:{port:04X} 00000000:0000 0A" in listeners
            second = warplens_cli("view", counted, "--no-browser", "--port", port)
            assert second.returncode == 1 and "Choose another with --port" in second.stderr
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate()[1]
    assert server.returncode == 128 + signal.SIGINT


def test_another_port_stands_in_for_the_usual_one(counted, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr("warplens.view.web.server.USUAL_PORT", taken.getsockname()[1])
        with contextlib.closing(driver.Server([Subject(counted)])) as server:
            assert urlsplit(server.url).port != taken.getsockname()[1]
