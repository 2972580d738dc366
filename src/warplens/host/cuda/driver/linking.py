"""The driver's linker. What it completes is its inputs' PTX, which is linked as it is loaded."""

from pathlib import Path
from typing import Annotated

from warplens.engine.memory import Kind
from warplens.errors import WarplensError
from warplens.host import images
from warplens.host.cuda import memory
from warplens.host.cuda.calls import Caller, Flags, Int, Pointer, api, look_up
from warplens.host.cuda.driver import checks
from warplens.host.cuda.driver.modules import Name, read_file
from warplens.host.cuda.driver.options import Logs
from warplens.host.cuda.runtime import Buffer
from warplens.host.cuda.status import require

_NVVM = 5


class _Linker:
    def __init__(self, logs: Logs) -> None:
        self.logs = logs
        self.texts: list[str] = []
        self.outputs: list[Buffer] = []


InLinker = Annotated[_Linker, lambda caller, word: look_up(caller.runtime.linkers, word)]


@api("cuLinkCreate", "cuLinkCreate_v2")
def create(caller: Caller, count: Flags, keys: int, values: int, result: Pointer) -> None:
    handle = caller.runtime.new_handle()
    caller.runtime.linkers[handle] = _Linker(Logs(caller, count, keys, values))
    caller.store_word(result, handle)


@api("cuLinkAddData", "cuLinkAddData_v2")
def add_data(
    caller: Caller, linker: InLinker, kind: Int, data: Pointer, size: int, name: int
) -> None:
    text = caller.load_name(name) if name else "its input"
    _add(caller, linker, kind, caller.channel.load(data, size), text)


@api("cuLinkAddFile", "cuLinkAddFile_v2")
def add_file(caller: Caller, linker: InLinker, kind: Int, name: Name) -> None:
    _add(caller, linker, kind, read_file(caller, name), name)


def _add(caller: Caller, linker: _Linker, kind: int, data: bytes, name: str) -> None:
    require(0 <= kind <= _NVVM)
    if kind == _NVVM:
        raise caller.unsupported("linking LTO-IR with cuLink", "Give it PTX.")
    if Path(name).name == "libcudadevrt.a":  # the device has what it offers built in
        return
    with linker.logs.reporting(caller, name):
        texts = images.within(data, caller.context.architecture.number)
        checks.check_bodies(images.link(texts))
    linker.texts += texts


@api("cuLinkComplete")
def complete(caller: Caller, linker: InLinker, result: Pointer, size: int) -> None:
    with linker.logs.reporting(caller, "its inputs"):
        if not linker.texts:
            raise WarplensError("there are none.")
        checks.check_calls(images.link(linker.texts))
    image = "\n".join(linker.texts).encode(errors="surrogateescape") + b"\0"
    buffer = memory.allocate(caller, result, len(image), Kind.PINNED)
    assert buffer
    linker.outputs.append(memory.take(caller, buffer.address, Kind.PINNED))
    caller.store(buffer.address, image)
    if size:
        caller.store_word(size, len(image))


@api("cuLinkDestroy", despite_fault=True)
def destroy(caller: Caller, handle: int) -> None:
    for buffer in look_up(caller.runtime.linkers, handle).outputs:
        memory.release(caller, buffer)
    del caller.runtime.linkers[handle]
