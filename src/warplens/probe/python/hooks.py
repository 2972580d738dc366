"""The decorators that make a function part of a probe."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from warplens.probe import core
from warplens.probe.core import Instruction, Kernel, Mistake, ProbeError, Where
from warplens.probe.python import draft, evaluator
from warplens.probe.python.filters import Filters, Selection
from warplens.probe.python.mistakes import Failure, located
from warplens.probe.python.site import Site

if TYPE_CHECKING:
    from warplens.probe.host import ApiCall, Launch

Body = Callable[[Site], None]
Callback = TypeVar("Callback", bound=Callable[..., object])


class PythonHook:
    def __init__(self, where: Where, function: FunctionType, selection: Selection) -> None:
        self.where, self.function, self.selection = where, function, selection

    def passes_predicate(self, instruction: Instruction) -> bool:
        return not self.selection.predicate or bool(self.selection.predicate(instruction))

    def evaluate(self, site: core.Site) -> None:
        """Raises `Failure`."""
        closure = evaluator.closure_of(self.function)
        assert closure
        evaluator.evaluate(closure, site, Site(site))

    def selects(self, instruction: Instruction) -> bool:
        return self.selection.has_form(instruction) and self.selection.has_place(instruction)

    def build(self, site: core.Site) -> None:
        if not self.selection.has_kernel(site.kernel):
            return
        try:
            if self.passes_predicate(site.instruction):
                self.evaluate(site)
        except Failure as failure:
            raise failure.report(_context(site)) from None
        except Exception as error:
            raise self.located(error, _context(site)) from None

    def located(self, error: Exception, context: str = "") -> ProbeError:
        code = self.function.__code__
        found = located(error, code.co_filename, context)
        return ProbeError(found.file, found.line or code.co_firstlineno, found.cause)


def _context(site: core.Site) -> str:
    instruction = site.instruction
    source = f", {instruction.file}:{instruction.line}" if instruction.line else ""
    return f" (at `{instruction.text}` in {site.kernel.name}{source})"


class Placement:
    """A decorator that puts a function's code at one kind of site, bare or with filters."""

    def __init__(self, where: Where) -> None:
        self._where = where

    @overload
    def __call__(self, hook: Body, /) -> Body: ...

    @overload
    def __call__(self, /, **filters: Unpack[Filters]) -> Callable[[Body], Body]: ...

    def __call__(self, hook: Body | None = None, /, **filters: Unpack[Filters]) -> Any:
        selection = Selection(filters)
        if self._where is Where.AFTER and selection.is_for_jumps:
            raise Mistake("no code runs after a branch or an exit. Use probe.before")

        def place(function: Body) -> Body:
            if not isinstance(function, FunctionType) or not evaluator.closure_of(function):
                raise Mistake(
                    f"{self._where} takes a function of the probe's own, or filters by name, such "
                    'as kind="load"'
                )
            _require_arguments(function, "the site")
            made, probe = PythonHook(self._where, function, selection), draft.current().probe
            draft.current().hooks.append(made)
            probe.hooks.append(core.Hook(self._where, made.build, made.selects))
            return function

        return place if hook is None else place(hook)


def _require_arguments(function: Callable[..., object], *roles: str) -> None:
    if not callable(function):
        raise Mistake(f"a function is needed here, not a {type(function).__name__}")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*roles)
    except TypeError:
        wanted = f"one argument, {roles[0]}" if roles else "no argument"
        raise Mistake(f"{getattr(function, '__name__', 'it')} must take {wanted}") from None


kernel_entry = Placement(Where.KERNEL_ENTRY)
"""Once in each thread, as it starts."""
kernel_exit = Placement(Where.KERNEL_EXIT)
"""Once in each thread, at whichever exit it takes."""
function_entry = Placement(Where.FUNCTION_ENTRY)
"""At the start of each device function that was not inlined."""
function_exit = Placement(Where.FUNCTION_EXIT)
"""At each return from such a function."""
block_entry = Placement(Where.BLOCK_ENTRY)
"""Before the first instruction of each basic block."""
block_exit = Placement(Where.BLOCK_EXIT)
"""Before the last instruction of each basic block."""
segment_entry = Placement(Where.SEGMENT_ENTRY)
"""At the start of each basic block, and after each call, barrier and collective within it."""
before = Placement(Where.BEFORE)
"""Before each instruction, whatever its guard."""
after = Placement(Where.AFTER)
"""After each instruction but branches and exits, whatever its guard."""


def _register(callbacks: list[Any], callback: Callback, *roles: str) -> Callback:
    _require_arguments(callback, *roles)
    callbacks.append(callback)
    return callback


def on_load(callback: Callable[[Kernel], object]) -> Callable[[Kernel], object]:
    """Call a function on the host with each kernel, before its first launch."""
    return _register(draft.current().probe.callbacks.load, callback, "the kernel")


def on_launch_begin(callback: Callable[[Launch], object]) -> Callable[[Launch], object]:
    """Call a function on the host before each launch, to set values or choose the plain kernel."""
    return _register(draft.current().probe.callbacks.launch_begin, callback, "the launch")


def on_launch_end(callback: Callable[[Launch], object]) -> Callable[[Launch], object]:
    """Call a function on the host after each launch, to read its results."""
    return _register(draft.current().probe.callbacks.launch_end, callback, "the launch")


def on_api_call(callback: Callable[[ApiCall], object]) -> Callable[[ApiCall], object]:
    """Call a function on the host after each call of CUDA or OpenCL."""
    return _register(draft.current().probe.callbacks.api_call, callback, "the call")


def on_exit(callback: Callable[[], object]) -> Callable[[], object]:
    """Call a function on the host when the program has ended."""
    return _register(draft.current().probe.callbacks.exit, callback)
