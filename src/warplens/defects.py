"""What checking gives to Python."""

from typing import NamedTuple


class Defect(NamedTuple):
    """A finding of `--check`, at one line or at a pair of lines."""

    kind: str
    severity: str
    """`error` or `warning`."""
    kernel: str
    file: str | None
    line: int | None
    other_file: str | None
    other_line: int | None
    occurrences: int
    message: str
