"""The unused parts of a range of addresses."""

import bisect


class Arena:
    """Hands out addresses in rising order, and wraps around, so that reuse comes late."""

    def __init__(self, begin: int, end: int) -> None:
        self._gaps = [(begin, end)]
        self._cursor = begin

    def take(self, size: int) -> int | None:
        first = bisect.bisect_left(self._gaps, (self._cursor, 0))
        for step in range(len(self._gaps)):
            index = (first + step) % len(self._gaps)
            begin, end = self._gaps[index]
            if end - begin >= size:
                self._cursor = begin + size
                self._gaps[index : index + 1] = [(self._cursor, end)] if self._cursor < end else []
                return begin
        return None

    def give(self, address: int, size: int) -> None:
        begin, end = address, address + size
        first = last = bisect.bisect_left(self._gaps, (begin, 0))
        if first and self._gaps[first - 1][1] == begin:
            first -= 1
            begin = self._gaps[first][0]
        if last < len(self._gaps) and self._gaps[last][0] == end:
            end = self._gaps[last][1]
            last += 1
        self._gaps[first:last] = [(begin, end)]
