"""What is raised for PTX that cannot be read."""

from warplens.errors import WarplensError


class PtxError(WarplensError):
    """A fault in PTX. The message names the module, the line and the cause."""

    def __init__(self, module: str, line: int, cause: str) -> None:
        super().__init__(module, line, cause)
        self.module, self.line, self.cause = module, line, cause

    def __str__(self) -> str:
        return f"{self.module}:{self.line}: {self.cause}"


class Malformed(Exception):
    """A cause alone. Whoever knows the place turns it into a `PtxError`."""


def quote(text: str) -> str:
    """The start of some PTX, fit to stand in a message."""
    words = " ".join(text[:200].split())
    return repr(words if len(words) <= 60 else words[:57] + "...")
