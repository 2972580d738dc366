"""What can go wrong with machine code."""

from warplens.errors import WarplensError


class CubinError(WarplensError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} is not a whole cubin: {cause}. Make it again, with nvcc -cubin.")


class Unsafe(WarplensError):
    """Why a kernel cannot be rewritten. It can still run as it is."""
