"""Options of the driver's compiler. warplens compiles nothing, so only its logs have an effect."""

import contextlib
import struct
from collections.abc import Iterator

from warplens.errors import WarplensError
from warplens.host.cuda.calls import Caller
from warplens.host.cuda.status import Failure, Status, require
from warplens.host.images import NoPtx

_INFO_LOG, _ERROR_LOG = 3, 5  # the next option is each one's size


class Logs:
    def __init__(self, caller: Caller, count: int = 0, keys: int = 0, values: int = 0) -> None:
        self._buffers: dict[int, tuple[int, int, int]] = {}
        """Each one's address and size, and where the size that was used goes."""
        if not count:
            return
        require(keys and values)
        options = struct.unpack(f"<{count}i", caller.channel.load(keys, 4 * count))
        given = dict(zip(options, caller.load_words(values, count), strict=True))
        for log in _INFO_LOG, _ERROR_LOG:
            if given.get(log) and (size := given.get(log + 1, 0) & 0xFFFFFFFF):
                self._buffers[log] = given[log], size, values + 8 * options.index(log + 1)
                self._write(caller, log, "")

    @contextlib.contextmanager
    def reporting(self, caller: Caller, what: str) -> Iterator[None]:
        """Tell both the program and the user of a fault in `what`."""
        try:
            yield
        except WarplensError as error:
            self._write(caller, _ERROR_LOG, str(error))
            caller.context.journal.refuse(f"{caller.public_name} cannot use {what}: {error}")
            has_none = isinstance(error, NoPtx)
            status = Status.NO_KERNEL_IMAGE_FOR_DEVICE if has_none else Status.INVALID_PTX
            raise Failure(status) from None

    def _write(self, caller: Caller, log: int, text: str) -> None:
        if log in self._buffers:
            address, size, used = self._buffers[log]
            data = text.encode(errors="replace")[: size - 1]
            caller.store(address, data + b"\0")
            caller.store_word(used, len(data))
