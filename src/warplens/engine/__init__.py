"""The CPU device: runs PTX a warp at a time, checking and counting as it goes."""

from warplens.engine import processor  # noqa: F401 (first, as it checks the CPU)
from warplens.engine.device import Device, LoadedModule
from warplens.engine.folding import Folding
from warplens.engine.kernel import Kernel
from warplens.engine.launch import Launch
from warplens.engine.memory import AddressSpace, Allocation, Kind, OutOfMemory
from warplens.engine.outline import Outline
from warplens.engine.results import Dim3, Fault, Outcome

__all__ = [
    "AddressSpace",
    "Allocation",
    "Device",
    "Dim3",
    "Fault",
    "Folding",
    "Kernel",
    "Kind",
    "Launch",
    "LoadedModule",
    "OutOfMemory",
    "Outcome",
    "Outline",
]
