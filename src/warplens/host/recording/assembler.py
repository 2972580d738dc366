"""Asks ptxas for kernels' registers and spills, while the program runs."""

import queue
import threading
from collections.abc import Iterator

from warplens import toolkit

_LONGEST_WAIT_SECONDS = 5


class Assembler:
    """The end of a run waits for urgent kernels only. `report` assembles the rest when asked."""

    def __init__(self, arch: str) -> None:
        self._arch = arch
        self._jobs: queue.PriorityQueue[tuple[bool, int, str, str]] = queue.PriorityQueue()
        self._results: queue.SimpleQueue[tuple[int, toolkit.Resources]] = queue.SimpleQueue()
        self._urgent = 0
        self._progress = threading.Condition()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="warplens-ptxas", daemon=True)
        self._thread.start()

    def submit(self, kernel_id: int, text: str, name: str, *, urgent: bool) -> None:
        with self._progress:
            self._urgent += urgent
        self._jobs.put((not urgent, kernel_id, text, name))

    def results(self) -> Iterator[tuple[int, toolkit.Resources]]:
        while not self._results.empty():
            yield self._results.get()

    def wait(self) -> None:
        with self._progress:
            self._progress.wait_for(lambda: not self._urgent, _LONGEST_WAIT_SECONDS)

    def stop(self) -> None:
        self._stop.set()
        self._jobs.put((False, -1, "", ""))
        self._thread.join()

    def _work(self) -> None:
        while True:
            patient, kernel_id, text, name = self._jobs.get()
            if self._stop.is_set():
                return
            if resources := toolkit.resources(text, name, self._arch, cancel=self._stop):
                self._results.put((kernel_id, resources))
            with self._progress:
                self._urgent -= not patient
                self._progress.notify_all()
