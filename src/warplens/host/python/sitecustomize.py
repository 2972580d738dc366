"""Python imports this as it starts, because `warplens run` puts it on PYTHONPATH.

The interpreter is the user's: this folder may use only the standard library of Python 3.8, and
the client that it adapts.
"""

import os
import sys

_HERE = os.path.dirname(__file__)

if sys.version_info >= (3, 8):  # noqa: UP036
    __import__("_warplens.clients").clients.install()
    if "WARPLENS_TASKS" in os.environ:
        try:
            from _warplens import tasks  # type: ignore[import-not-found]
        except (ImportError, AttributeError):
            pass  # no ctypes, or warplens is not loaded here: threads are still seen from below
        else:
            tasks.install()

# Step aside for the user's own. Python ignores the ImportError if there is none.
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
_itself = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
