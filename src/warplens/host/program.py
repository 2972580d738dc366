"""Starts the user's program with the shim in it, and ends it."""

from __future__ import annotations

import contextlib
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from warplens.errors import WarplensError
from warplens.host import closed, keeper
from warplens.host.surroundings import Surroundings

Environment = Callable[[Surroundings], dict[str, str]]

_ELF_MAGIC = b"\x7fELF"
_HEAD_BYTES = 4096
_SOCKET_NAME_BYTES = 108


def check(name: str) -> None:
    """Raise unless `name` is something that can be started, in which the shim will load."""
    found = shutil.which(name)
    if found is None:
        raise WarplensError(_why_not_found(name))
    start = _ELF_MAGIC
    with contextlib.suppress(PermissionError), Path(found).open("rb") as file:
        start = file.read(_HEAD_BYTES)
    if script := re.match(rb"#![ \t]*([^ \t\n]*)", start):
        if not os.access(script[1], os.X_OK):
            raise WarplensError(
                f"the #! line of {name} names {os.fsdecode(script[1])!r}, which cannot be run. "
                "Correct that line, and save the script with Unix line ends."
            )
    elif not start.startswith(_ELF_MAGIC):
        raise WarplensError(
            f"{name} is neither a Linux executable nor a script that begins with #!. "
            "Name its interpreter too, as in `warplens run -- sh script.sh`."
        )
    elif b"/ld-" not in start and _is_static_cuda_program(found):  # spares most a slow import
        raise WarplensError(
            f"{name} is linked statically, so warplens cannot be loaded into it. "
            "Link it without -static; CUDA's own runtime may stay static."
        )
    if Path(found).stat().st_mode & 0o6000 and Path(found).stat().st_uid != os.geteuid():
        raise WarplensError(
            f"{name} runs as another user, so warplens cannot be loaded into it. "
            "Put it first instead, as in `sudo warplens run -- ./app`."
        )


def _is_static_cuda_program(path: str) -> bool:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with contextlib.suppress(OSError, ELFError), Path(path).open("rb") as file:
        elf = ELFFile(file)
        return elf.has_section(".nv_fatbin") and not list(elf.iter_segments("PT_INTERP"))
    return False


def _why_not_found(name: str) -> str:
    path = Path(name)
    if path.is_dir():
        return f"{name} is a folder. Name the program to run."
    if not path.exists():
        where = "" if "/" in name else " on PATH"
        return f"{name} was not found{where}. Check its name, and that it has been built."
    if os.access(path, os.X_OK):
        return f"{name} was not found on PATH. To run the one in this folder, write ./{name}"
    return f"{name} is not executable. If it is a program, run `chmod +x` on it."


def closed_libraries_of(name: str) -> list[str]:
    """A complaint for each that the program is linked with. It may have failed for lack of one."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    needed = []
    with (
        contextlib.suppress(OSError, ELFError),
        Path(shutil.which(name) or name).open("rb") as file,
    ):
        for segment in ELFFile(file).iter_segments():
            if isinstance(segment, DynamicSegment):
                needed += [vars(tag)["needed"] for tag in segment.iter_tags("DT_NEEDED")]
    return list(filter(None, map(closed.complaint, needed)))


class Program:
    """The program, and all that it starts. Its calls come to `listener`."""

    def __init__(self, command: Sequence[str], environment: Environment) -> None:
        self.status: int | None = None
        """Once it has ended: its exit status, or minus the signal that killed it."""
        self.alive = True
        """Whether it, or any process that it started, still runs."""
        self.was_let_go = False
        self._name = command[0]
        self._resources = contextlib.ExitStack()
        address = f"warplens-{os.urandom(16).hex()}"
        self.listener = self._resources.enter_context(socket.socket(socket.AF_UNIX))
        self.listener.bind(f"\0{address}".ljust(_SOCKET_NAME_BYTES, "\0"))
        self.listener.listen(socket.SOMAXCONN)
        self._control, far_end = socket.socketpair()
        self._resources.enter_context(self._control)
        with far_end:
            far_end.set_inheritable(True)
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(far_end.fileno()), *command],
                env=environment(Surroundings(address, self._resources)),
                close_fds=False,
            )

    def wait(self, timeout_s: float) -> None:
        """Return early if `status` or `alive` changes."""
        if not select.select([self._control] if self.alive else [], [], [], timeout_s)[0]:
            return
        report = ""
        with contextlib.suppress(ConnectionError):
            report = self._control.recv(4096).decode().strip()
        if not report:
            self.alive = False
            self.status = -signal.SIGKILL if self.status is None else self.status
        elif report.lstrip("-").isdigit():
            self.status = int(report)
        else:
            raise WarplensError(
                f"{self._name} could not be started: {report}. "
                "Check that it was built for this machine, and that nothing is still writing it."
            )

    def await_call(self, timeout_s: float) -> bool:
        """As `wait`, but also return early, and true, if a process has asked for a device."""
        watched = [self.listener, self._control] if self.alive else [self.listener]
        ready = select.select(watched, [], [], timeout_s if self.alive else 0)[0]
        self.wait(0)
        return self.listener in ready

    def send_signal(self, number: int) -> None:
        """Signal every process."""
        with contextlib.suppress(OSError):
            self._control.send(bytes([number]))

    def let_go(self) -> None:
        """Leave the processes that remain to themselves."""
        self.was_let_go = True
        self.send_signal(0)

    def close(self) -> None:
        """Kill every process that was not let go."""
        self._resources.close()
        self._keeper.wait()
