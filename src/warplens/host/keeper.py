"""Stands between warplens and the program, so that no process outlives a run that ends badly.

usage: keeper.py SOCKET PROGRAM [ARGUMENT...]

It adopts every orphan below it. It writes one line to the socket: the program's return code, or
why it could not start. Each byte that it reads is a signal for all its descendants; a zero lets
them go; and the end of the input, which also comes if warplens is killed, kills them.

This file runs as a script, and imports only what the standard library loads quickly.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36

_prctl = ctypes.CDLL(None).prctl


def given_environment() -> dict[str, str]:
    """As this process got it. Python adds to its own, such as LC_CTYPE in the C locale."""
    with open("/proc/self/environ", "rb") as file:  # noqa: PTH123
        entries = [entry.partition("=") for entry in os.fsdecode(file.read()).split("\0")]
    return {name: value for name, _, value in entries if name}


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for entry in os.scandir("/proc"):
        if entry.name.isdigit():
            with contextlib.suppress(OSError), open(f"{entry.path}/stat", "rb") as stat:  # noqa: PTH123
                parent = int(stat.read().rpartition(b")")[2].split()[1])
                children.setdefault(parent, []).append(int(entry.name))
    found = [os.getpid()]
    for process in found:
        found += children.get(process, [])
    return found[1:]


def signal_all(number: int) -> int:
    """Returns how many processes got the signal."""
    reached = 0
    for process in descendants():
        with contextlib.suppress(OSError):
            os.kill(process, number)
            reached += 1
    return reached


def reap(program: int, control: int) -> bool:
    """Collect the children that have ended. Returns whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == program:
                with contextlib.suppress(OSError):
                    os.write(control, b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
    except ChildProcessError:
        return False
    return True


def main(control: int, command: list[str]) -> None:
    os.set_inheritable(control, False)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    number: int
    for number in signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
        if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # unlike SIG_IGN, this is not inherited
    try:
        program = subprocess.Popen(
            command,
            env=given_environment(),
            close_fds=False,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        os.write(control, f"{error.strerror}\n".encode())
        return
    while reap(program.pid, control):
        if woken in select.select([control, woken], [], [])[0]:
            os.read(woken, 4096)
            continue
        try:
            number = os.read(control, 1)[0]
        except (IndexError, OSError):
            number = signal.SIGKILL
        if not number:
            return
        while signal_all(number) and number == signal.SIGKILL and reap(program.pid, control):
            select.select([], [], [], 0.005)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
