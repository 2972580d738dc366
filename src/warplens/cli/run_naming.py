"""What a run's trace is called when the user gives no name."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path


def default_trace(command: Sequence[str], force: bool) -> tuple[Path, Path | None]:
    """`app.warplens`, or else the first of `app.2.warplens` and so on that is free.

    Also returns the one before it, if any.
    """
    stem = _subject(command)
    path, earlier = Path(f"{stem}.warplens"), None
    for number in itertools.count(2):
        if force or not os.path.lexists(path):
            break
        path, earlier = Path(f"{stem}.{number}.warplens"), path
    return path, earlier


def _subject(command: Sequence[str]) -> str:
    """For Python, it is the script or the module."""
    program, *arguments = command
    if re.fullmatch(r"python[\d.]*", Path(program).name):
        for previous, word in itertools.pairwise(["", *arguments]):
            if previous == "-c":
                break
            if previous == "-m" or word.endswith(".py"):
                return Path(word).name.removesuffix(".py")
    return Path(program).stem
