"""Memory that processes still held when they had run to their end."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from warplens.engine.memory import Allocation, Site


class Leaks:
    """Summed by the place that allocated them, over all processes."""

    def __init__(self) -> None:
        self.processes: list[int] = []
        """Those that were examined."""
        self._counts: Counter[Site] = Counter()
        self._bytes: Counter[Site] = Counter()
        self._lock = threading.Lock()

    def add(self, process: int, held: Iterable[Allocation]) -> None:
        with self._lock:
            self.processes.append(process)
            for allocation in set(held):
                if allocation.site:
                    self._counts[allocation.site] += 1
                    self._bytes[allocation.site] += allocation.size

    def described(self) -> Iterator[tuple[Site, int, str]]:
        """Each place with its allocations' number and a message, the most bytes first."""
        for site in sorted(self._bytes, key=lambda site: (-self._bytes[site], site.name)):
            count, size = self._counts[site], self._bytes[site]
            amount = f"{size:,} byte{'s' * (size != 1)} in {count:,} allocation{'s' * (count != 1)}"
            yield (
                site,
                count,
                f"{amount} from {site.name} {'were' if size != 1 else 'was'} never freed",
            )
