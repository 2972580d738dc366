"""What the checker is told, and what it answers."""

from typing import NamedTuple


class Change(NamedTuple):
    """What probes declare that they do to the thread at one instruction."""

    before: frozenset[str] = frozenset()
    after: frozenset[str] = frozenset()
    """Both are the registers and predicates that they set."""
    guard: str | None = None
    """A predicate that they set, which guards the instruction in place of its own."""


class Fault(NamedTuple):
    kernel: str
    function: str
    offset: int | None
    """In the function's section of the rewritten cubin, if one instruction is to blame."""
    cause: str

    def __str__(self) -> str:
        place = self.function if self.offset is None else f"{self.function}+{self.offset:#x}"
        return f"its rewritten code fails warplens's own check at {place}: {self.cause}"


class Broken(Exception):
    def __init__(self, offset: int | None, cause: str) -> None:
        self.offset, self.cause = offset, cause
