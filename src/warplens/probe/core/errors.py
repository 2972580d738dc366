"""What is wrong with a probe."""

from warplens.errors import WarplensError


class ProbeError(WarplensError):
    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")
        self.file, self.line, self.cause = file, line, cause


class Mistake(Exception):
    """Raised where the cause is known but not the line. A front end makes it a `ProbeError`."""
