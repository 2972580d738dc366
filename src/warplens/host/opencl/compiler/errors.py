"""The ways in which a program fails to be made."""

from warplens.errors import WarplensError


class InvalidOptions(WarplensError):
    """The message is the build log."""


class BuildFailure(WarplensError):
    """The message is the build log."""


class InvalidBinary(WarplensError):
    """The data is damaged, or is not ours."""


class NoCompiler(WarplensError):
    """The message says what is missing and how to get it."""
