"""What a thread has waited for. The work that it asks for later comes after that."""

import itertools
import threading

from warplens.host.operations import Operation, Queue

MOST_REMEMBERED_QUEUES = 1024


class LatestWork:
    """Of each queue of a process."""

    def __init__(self) -> None:
        self._ids: dict[int, int] = {}
        """By queue number, with the most recent last."""
        self._lock = threading.Lock()

    def note(self, queue: Queue, operation: Operation) -> None:
        if operation.kind == "marker":
            return
        with self._lock:
            self._ids.pop(queue.number, None)
            self._ids[queue.number] = operation.id
            if len(self._ids) > MOST_REMEMBERED_QUEUES:
                del self._ids[next(iter(self._ids))]

    def has_worked_in(self, queue: Queue) -> bool:
        return queue.number in self._ids

    def after(self, id_: int) -> dict[int, int]:
        """By queue number, the last piece of work there, if it is later than this one."""
        with self._lock:
            recent = reversed(self._ids.items())
            return dict(itertools.takewhile(lambda latest: latest[1] > id_, recent))


class Waits:
    def __init__(self) -> None:
        self.awaited: dict[int, int] = {}
        """By queue number, the id of the last piece of work there."""
        self.device_id = -1
        """The last piece of work that a wait for the whole device has covered."""
        self._followers: dict[int, int] = {}
        """By queue number, the first piece of work since the last wait."""

    def add(self, frontier: dict[int, int]) -> None:
        followers = self._followers
        if any(id_ >= followers.get(queue, id_ + 1) for queue, id_ in frontier.items()):
            self.awaited = {}  # it came after all of those
        for queue, id_ in frontier.items():
            self.awaited[queue] = max(id_, self.awaited.get(queue, 0))
        followers.clear()

    def before(self, queue: int) -> tuple[int, ...]:
        """What a queue's next work follows, other than through the queue itself."""
        if queue in self._followers:
            return ()
        return tuple(id_ for other, id_ in self.awaited.items() if other != queue)

    def note(self, queue: int, operation: Operation) -> None:
        if self.awaited:
            self._followers.setdefault(queue, operation.id)
