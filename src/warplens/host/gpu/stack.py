"""Room on the stack for probed copies whose needs the driver cannot work out."""

from warplens.host.gpu.backlog import Backlog
from warplens.host.gpu.driver import Driver
from warplens.host.probing.target import Unprobeable

_STACK_SIZE = 0  # of CUlimit
_GROWTH = 16
"""The counters double a small function's frame, and 12 bundled probes together make it 12 times."""


class Stack:
    """One context's. A recursion that fits the program's limit must fit with probes too."""

    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._bytes = 0

    def widen(self, driver: Driver) -> None:
        """Does nothing if the limit is still ours."""
        if (limit := driver.get("cuCtxGetLimit", _STACK_SIZE)) == self._bytes:
            return
        self._backlog.await_end()  # as the driver would
        if driver.attempt("cuCtxSetLimit", _STACK_SIZE, _GROWTH * limit):
            raise Unprobeable(
                f"it recurses or calls alloca, and the driver refuses the {_GROWTH * limit:,} "
                "bytes of stack that it may need with probes"
            )
        self._bytes = driver.get("cuCtxGetLimit", _STACK_SIZE)
