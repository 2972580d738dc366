"""Where a block's launches come from: `load_ptx` in this process, and `warplens run`'s device."""

from __future__ import annotations

import abc
import ctypes
import functools
import json
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

from warplens.errors import WarplensError
from warplens.host import tallies

_FORKED = 3  # cudaErrorInitializationError
# The view `findings` has a defect only once, at its first launch.
_FINDINGS = """
    SELECT launch, kind, kernel, file, line, message, NULL AS defect FROM findings
    WHERE cost IS NOT NULL OR (launch, message) IN (SELECT (launch, message) FROM internal.faults)
    UNION ALL BY NAME
    SELECT own.launch, defects.* EXCLUDE (launch, count), occurrences
    FROM stored.findings own JOIN internal.defects USING (defect) WHERE own.suppression IS NULL"""
_dropped: list[int] = []
"""Handles that the server may forget. A finalizer cannot call it, as a call may be under way."""


class Source(abc.ABC):
    """Takes launches from when it is made."""

    @abc.abstractmethod
    def close(self) -> None:
        """Take no more. It does not wait, as a kernel may itself be waiting for the program."""

    @abc.abstractmethod
    def _summarize(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _write_trace(self, path: str) -> None: ...

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """Its launches' `Tally.summary`, once they have ended."""
        return self._summarize()

    @property
    def count(self) -> int:
        return len(self.summary["launches"])

    @functools.cached_property
    def findings(self) -> dict[int, list[dict[str, Any]]]:
        """By the launch's place in the summary. Only a defect has the rest of its fields."""
        from warplens.analysis import open_trace

        found: dict[int, list[dict[str, Any]]] = {}
        with tempfile.TemporaryDirectory(prefix="warplens-") as folder:
            self._write_trace(path := f"{folder}/trace")
            with open_trace(path) as trace:
                if not trace.complete:
                    raise WarplensError(f"findings need room for a small trace in {folder}")
                for row in trace.query(_FINDINGS):
                    found.setdefault(row.pop("launch"), []).append(row)
        return found


class InProcess(Source):
    def __init__(self, this_thread: bool) -> None:
        self._tally = tallies.IN_PROCESS.open(this_thread)
        self.is_open = True

    def close(self) -> None:
        tallies.IN_PROCESS.close(self._tally)
        self.is_open = False
        # Another thread's launch may still be running.
        self._tally.entries = [entry for entry in self._tally.entries if entry.outcome]

    def _summarize(self) -> dict[str, Any]:
        return self._tally.summary() if self._tally.entries else {"counts": [], "launches": []}

    def _write_trace(self, path: str) -> None:
        from warplens import architectures

        self._tally.write_trace(path, architectures.DEFAULT)


class Served(Source):
    def __init__(self, this_thread: bool) -> None:
        while _dropped:
            _ask("dropProfile", _dropped.pop())
        self._handle = _ask("beginProfile", this_thread)
        weakref.finalize(self, _dropped.append, self._handle)

    def close(self) -> None:
        _ask("endProfile", self._handle)

    def _summarize(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="warplens-") as folder:
            _ask("summarizeProfile", self._handle, path := f"{folder}/summary.json")
            return dict(json.loads(Path(path).read_text()))

    def _write_trace(self, path: str) -> None:
        _ask("traceProfile", self._handle, path)


def is_served() -> bool:
    """Whether this process runs under `warplens run`."""
    return hasattr(ctypes.CDLL(None), "warplens_ask")


def _ask(request: str, word: int, path: str = "") -> int:
    result, words = ctypes.c_uint64(), (ctypes.c_uint64 * 3)(word)
    ask = ctypes.CDLL(None).warplens_ask
    status = ask(ctypes.byref(result), request.encode(), words, os.fsencode(path))
    if status == _FORKED:
        raise WarplensError(
            "this process was forked after its parent had used the device, so it has none to "
            'profile. Start it afresh, as multiprocessing\'s "spawn" does.'
        )
    if status:
        raise WarplensError(f"`warplens run` answered {request} with CUDA error {status}")
    return result.value
