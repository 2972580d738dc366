"""The source files that a trace carries. Files on this machine are never read in their place."""

from warplens.trace.reader import Reader


class Sources:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._files: dict[str, list[str]] = {}

    def lines(self, file: str | None) -> list[str]:
        if file is None:
            return []
        if file not in self._files:
            rows = self._reader.rows("SELECT text FROM stored.sources WHERE file = ?", [file])
            self._files[file] = rows[0]["text"].split("\n") if rows else []
        return self._files[file]

    def line(self, file: str | None, line: int | None) -> str | None:
        """A line's text, without the space around it."""
        lines = self.lines(file)
        return lines[line - 1].strip() if line and 0 < line <= len(lines) else None
