"""What the adapters in host/python ask for beyond CUDA. Each call stores one word of result."""

import mmap
from pathlib import Path

from warplens.engine.memory import BASE, SIZE, Kind
from warplens.errors import WarplensError
from warplens.host import images
from warplens.host.cuda.calls import Caller, Pointer, api
from warplens.host.cuda.status import require

_ORIGIN = "a CPU tensor"


@api("newTwin")
def new_twin(caller: Caller, result: Pointer, size: int) -> None:
    """Device memory, named by the payload, that the program fills and reads by itself."""
    twin = caller.context.allocate(size, Kind.HOST, _ORIGIN)
    twin.name = caller.payload.decode()
    if not caller.channel.protect(twin.address, size, mmap.PROT_READ | mmap.PROT_WRITE):
        caller.context.free(twin)
        raise MemoryError
    caller.store_word(result, twin.address)


@api("aliasTwin")
def alias_twin(caller: Caller, result: Pointer, address: int, size: int, original: int) -> None:
    """Let kernels reach a twin at its original's address too, unless that is registered."""
    memory = caller.context.memory
    view = memory.view(address, size)
    require(view is not None)
    if view and not memory.find(original):
        caller.store_word(result, memory.attach(view, origin=_ORIGIN, address=original).address)


@api("dropTwin", despite_fault=True)
def drop_twin(caller: Caller, _: Pointer, address: int) -> None:
    """Or an alias."""
    context = caller.context
    twin = context.memory.find(address)
    require(twin and twin.origin == _ORIGIN)
    assert twin
    context.scheduler.wait_for_all()
    if BASE <= address < BASE + SIZE:
        caller.channel.protect(twin.address, twin.size, 0)
        context.free(twin)
    else:
        context.memory.free(twin)


@api("nameAllocation", despite_fault=True)
def name_allocation(caller: Caller, _: Pointer, address: int) -> None:
    """The payload is the place in the program that asked for it."""
    if allocation := caller.context.memory.find(address):
        allocation.origin = caller.client.new_origin_at(caller.payload.decode())


@api("extractPtx", despite_fault=True)
def extract_ptx(caller: Caller) -> None:
    """Replace the binary in the file that the payload names by its PTX, or by nothing."""
    file = Path(caller.payload.decode())
    try:
        texts = images.within(file.read_bytes(), caller.context.architecture.number)
        images.link(texts)  # all else passes for text
    except WarplensError:
        texts = []
    file.write_bytes("\n".join(texts).encode(errors="surrogateescape"))


@api("beginTrial")
def begin_trial(caller: Caller) -> None:
    caller.context.trial.costs = []


@api("endTrial", despite_fault=True)
def end_trial(caller: Caller, result: Pointer) -> None:
    """The cost of the thread's launches since `beginTrial`."""
    trial = caller.context.trial
    costs, trial.costs = trial.costs, None
    caller.wait()
    caller.store_word(result, sum(costs or ()))
