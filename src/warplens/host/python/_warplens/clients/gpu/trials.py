"""An autotuner's launches run without probes, which would change its choice."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from ..adapting import Function


def unprobed(measure: Function) -> Function:
    """It is for the launches of the calling thread."""
    set_trial = ctypes.CDLL(None).warplens_set_trial

    @functools.wraps(measure)
    def call(*args: Any, **kwargs: Any) -> Any:
        before = set_trial(True)
        try:
            return measure(*args, **kwargs)
        finally:
            set_trial(before)

    return call
