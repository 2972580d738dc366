"""Decides which segments are hot, and switches to their compiled code while they run.

A kernel's code looks in a table before each segment. So a switch is one store, which any warp may
see at any time, and no launch ever waits for a compiler.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from warplens.engine import _native, handlers
from warplens.engine.jit.recipes import Recipe, recipe_of
from warplens.errors import WarplensError
from warplens.trace.schema import BLOCK_COUNTERS

if TYPE_CHECKING:
    from warplens.engine.lowering import Unit
    from warplens.engine.steps import Location, Segment

Counts = NDArray[np.uint64]

# Executions by warps. A look in the cache takes as long as some thousands, and compiling far more.
_WARM, _HOT = 2_000, 30_000
_FEWEST_STEPS, _MOST_STEPS = 2, 4_000
_GLANCE_S = 0.004
_NEVER = np.iinfo(np.uint64).max


class Mode(enum.StrEnum):
    AUTO = "auto"
    OFF = "off"
    EAGER = "eager"
    """Compile all before it runs, as tests of the compiler want."""

    @classmethod
    def chosen(cls) -> Mode:
        # In a program whose tasks are recorded, ours would be among them.
        default = "off" if "WARPLENS_TASKS" in os.environ else "auto"
        try:
            return cls((given := os.environ.get("WARPLENS_JIT", "")).strip().lower() or default)
        except ValueError:
            raise WarplensError(f"WARPLENS_JIT={given} is none of {', '.join(cls)}.") from None


class Tier:
    """One kernel's."""

    def __init__(self, unit: Unit, segments: Sequence[Segment], mode: Mode) -> None:
        self.table = np.zeros(len(segments), np.uint64)
        """For each segment that has been compiled, the address of its record."""
        self._unit, self._segments, self._mode = unit, segments, mode
        self._records: list[Counts] = []
        self._executions = np.zeros_like(self.table)
        self._due = np.array([_WARM if is_worth_fusing(s) else _NEVER for s in segments], np.uint64)
        if mode is Mode.EAGER:
            from warplens.engine.jit import workshop

            for index in (self._due < _NEVER).nonzero()[0].tolist():
                recipe = self._recipe(index)
                self._install(index, recipe, handlers.cached(recipe.file) or workshop.make(recipe))

    def run(self, launch: _native.Launch) -> None:
        if self._mode is not Mode.AUTO:
            return launch.run()
        watcher = _watcher()
        watcher.begin(self, launch)
        try:
            return launch.run()
        finally:
            watcher.end(self, launch)

    def note(self, blocks: bytes) -> None:
        self._executions += _executions(blocks)

    def review(self, under_way: Sequence[bytes]) -> None:
        executions = sum(map(_executions, under_way), self._executions)
        due = (executions >= self._due).nonzero()[0]
        for index in sorted(due.tolist(), key=lambda index: -int(executions[index])):
            recipe, is_hot = self._recipe(index), executions[index] >= _HOT
            code = handlers.cached(recipe.file)
            self._due[index] = _NEVER if code or is_hot else _HOT
            if code:
                self._install(index, recipe, code)
            elif is_hot:
                _order()(recipe, functools.partial(self._install, index, recipe))

    @functools.cached_property
    def _constants(self) -> dict[Location, int]:
        return {uniform: bits for bits, uniform in self._unit.uniforms.constants.items()}

    def _recipe(self, index: int) -> Recipe:
        return recipe_of(self._segments[index], self._unit.sites, self._constants)

    def _install(self, index: int, recipe: Recipe, code: bytes) -> None:
        addresses = handlers.addresses(recipe.handlers)
        helpers = (addresses[handler] for handler in recipe.handlers)
        self._records.append(record := np.array([handlers.installed(code), *helpers], np.uint64))
        self.table[index] = record.ctypes.data


def is_worth_fusing(segment: Segment) -> bool:
    return _FEWEST_STEPS <= len(segment.steps) <= _MOST_STEPS


def _executions(blocks: bytes) -> Counts:
    return np.frombuffer(blocks, np.uint64)[:: len(BLOCK_COUNTERS)]


@functools.cache
def _order() -> Callable[[Recipe, Callable[[bytes], None]], None]:
    from warplens.engine.jit.orders import Orders

    return Orders().place


class _Watcher:
    """Glances at launches as they run, from a thread that sleeps while none does."""

    def __init__(self) -> None:
        self._running: dict[_native.Launch, Tier] = {}
        self._touched: weakref.WeakSet[Tier] = weakref.WeakSet()
        self._lock, self._wake = threading.Lock(), threading.Event()
        threading.Thread(target=self._work, name="warplens-tiers", daemon=True).start()

    def begin(self, tier: Tier, launch: _native.Launch) -> None:
        with self._lock:
            self._running[launch] = tier
        if not self._wake.is_set():
            self._wake.set()

    def end(self, tier: Tier, launch: _native.Launch) -> None:
        with self._lock:
            del self._running[launch]
            tier.note(launch.blocks)
            self._touched.add(tier)

    def _work(self) -> None:
        while self._wake.wait():
            time.sleep(_GLANCE_S)
            self._glance()

    def _glance(self) -> None:
        with self._lock:
            under_way: dict[Tier, list[bytes]] = {tier: [] for tier in self._touched}
            for launch, tier in self._running.items():
                under_way.setdefault(tier, []).append(launch.blocks_so_far)
            self._touched.clear()
            if not under_way:
                self._wake.clear()
        for tier, counts in under_way.items():
            with contextlib.suppress(OSError, MemoryError):  # the first tier needs nothing more
                tier.review(counts)


_watcher = functools.cache(_Watcher)
os.register_at_fork(after_in_child=_watcher.cache_clear)
os.register_at_fork(after_in_child=_order.cache_clear)
