"""A program on a terminal of its own."""

import contextlib
import os
import pty
import select
import subprocess

_PATIENCE_S = 60


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def read_until(self, ending):
        seen = b""
        while ending.encode() not in seen:
            assert select.select([self._descriptor], [], [], _PATIENCE_S)[0], seen
            seen += os.read(self._descriptor, 4096)
        return seen.decode()


@contextlib.contextmanager
def on_a_terminal(command, **options):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen(["setsid", "--ctty", *command], **streams, **options) as process:
        os.close(theirs)
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)
