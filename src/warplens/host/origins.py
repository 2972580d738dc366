"""Names an allocation after the line of host code that asked for it, under `--check`."""

import re
import threading
from pathlib import PurePath

from warplens import ptx
from warplens.engine.memory import Allocation, Site
from warplens.host.channel import Channel
from warplens.host.tasks.symbols import Place, Symbols

# What a binary without debug info shows of the toolkit's headers, and of its own start.
_LIBRARIES = re.compile(r"_ZL?\d+cuda(Malloc|HostAlloc)|_ZZ*N?K?(6thrust|3cub|4cuda|2cl)|_start$")
_OFFSET = re.compile(r"\+0x\w+$")


class Origins:
    """Those of one process."""

    def __init__(self, executable: str) -> None:
        self._executable = executable
        self._symbols = Symbols()
        self._places: dict[int, Place | None] = {}
        self._lock = threading.Lock()

    def note(self, allocation: Allocation, channel: Channel) -> None:
        """Its origin is like `cudaMalloc #3` so far, and `channel`'s thread is in that call."""
        call = allocation.origin.partition(" #")[0]
        stack = channel.backtrace()
        with self._lock:
            place = next(filter(None, (self._place(channel, each) for each in stack)), None)
        if not place:
            allocation.site = Site(call, self._executable, None)
        elif place.line:
            allocation.origin = f"{call} at {PurePath(place.file).name}:{place.line}"
            allocation.site = Site(allocation.origin, place.file, place.line)
        else:
            function = _OFFSET.sub("", place.function or "")
            within = f" in {function}" if function != PurePath(place.file).name else ""
            allocation.origin += within
            allocation.site = Site(call + within, place.file, None)

    def _place(self, channel: Channel, address: int) -> Place | None:
        """None if the call that returns there is a library's."""
        if address not in self._places:
            file, offset = channel.locate(address)
            places = self._symbols.users_frames(file or self._executable, offset, _LIBRARIES)
            own = (each for each in places if not (each.line and ptx.is_library(each.file)))
            self._places[address] = next(own, None)
        return self._places[address]
