"""The native libraries that are installed with this package."""

from importlib import resources
from pathlib import Path

from warplens.errors import WarplensError


def installed(name: str, package: str = "warplens.host") -> Path:
    path = Path(str(resources.files(package) / name))
    if not path.exists():
        raise WarplensError(f"{path} is missing. Install warplens again.")
    return path
