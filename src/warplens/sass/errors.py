"""What can go wrong with machine code."""

from warplens.errors import WarplensError


class CubinError(WarplensError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} is not a whole cubin: {cause}. Make it again, with nvcc -cubin.")
        self.cause = cause


class UnknownArchitecture(CubinError):
    def __init__(self, name: str, arch: str) -> None:
        WarplensError.__init__(
            self,
            f"{name} says that it is for {arch}, which cannot be read here. Machine code must be "
            "for sm_70 or later, and the nvdisasm on PATH must know it.",
        )
        self.cause = f"nvdisasm does not know {arch}"


class AssemblyError(WarplensError):
    """ptxas has refused some PTX."""


class Unsafe(WarplensError):
    """Why a kernel cannot be rewritten. It can still run as it is."""
