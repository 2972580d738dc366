"""Applies an adapter, and gives it what all of them need."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import importlib.metadata
import os
import sys
import tempfile
import traceback
from typing import TYPE_CHECKING, Any, Callable

from . import CLIENTS, ON_GPU, Client

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..imports import Execute

Function = Callable[..., Any]

_CACHE = os.environ["WARPLENS_CLIENT_CACHE"]
_SIGNS_OF_CHANGE = AttributeError, ImportError, LookupError, TypeError

_stand_ins: list[tempfile.TemporaryDirectory[str]] = []
_unadapted: set[Client] = set()


class Refused(RuntimeError):
    """warplens cannot do what the program asked for."""


def refuse(message: str) -> Refused:
    """Tell the user, and fail the run even if the program catches what it is then given."""
    report("refusal", message)
    return Refused(f"warplens: {message}")


@functools.lru_cache(maxsize=None)
def cache_folder(name: str) -> str:
    """A folder of warplens's cache, or if that cannot be written, one that lasts long enough."""
    for root in [_CACHE, os.environ["WARPLENS_GPU_SCRATCH"]] if ON_GPU else [_CACHE]:
        folder = os.path.join(root, name)
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    _stand_ins.append(tempfile.TemporaryDirectory(prefix="warplens-"))
    return _stand_ins[-1].name


def kernel_cache(name: str) -> str:
    """Where a client keeps its kernels instead of in its real cache. Each device has its own."""
    return cache_folder(f"gpu/{name}" if ON_GPU else name)


def replaces(owner: Any, name: str) -> Callable[[Function], Function]:
    """Put a function in the place of a client's. It takes the original as its first argument."""

    def replace(replacement: Function) -> Function:
        original = getattr(owner, name)
        adapter = replacement.__module__.rpartition(".")[2]
        client = next(client for client in CLIENTS if client.adapter.rpartition(".")[2] == adapter)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return replacement(original, *args, **kwargs)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1].filename
                is_ours = place in (__file__, replacement.__code__.co_filename)
                if ON_GPU and (is_ours or not _is_tested(client)):
                    cause = _cause(error)
                elif is_ours and isinstance(error, _SIGNS_OF_CHANGE) and not _is_tested(client):
                    raise _broken(client, error) from error
                else:
                    raise  # the program's own mistake
            result = original(*args, **kwargs)  # which fails again if we were not the cause
            _do_without(client, cause)
            return result

        setattr(owner, name, call)
        return replacement

    return replace


def load(client: Client, module: Any, execute: Execute) -> None:
    adapter = None
    with _adapting(client):
        adapter = _prepared(client)
    hook = client.hooks[module.__spec__.name]  # the module may change its own spec
    execute(module)
    if adapter and hook:
        with _adapting(client):
            getattr(adapter, hook)(module)


@functools.lru_cache(maxsize=None)
def _prepared(client: Client) -> Any:
    if not _is_tested(client):
        report("suspicion", f"{_installed(client)} may be why the run failed: {_remedy(client)}")
    adapter = importlib.import_module(f".{client.adapter}", __package__)
    if hasattr(adapter, "prepare"):
        adapter.prepare()
    return adapter


@contextlib.contextmanager
def _adapting(client: Client) -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except Exception as error:
        if not ON_GPU:
            raise _broken(client, error) from error
        _do_without(client, _cause(error))


def _broken(client: Client, error: Exception) -> Refused:
    return refuse(f"{_installed(client)} could not be adapted ({_cause(error)}): {_remedy(client)}")


def _do_without(client: Client, cause: str) -> None:
    """A GPU runs a client as it is."""
    if client not in _unadapted:
        _unadapted.add(client)
        print(
            f"warplens: {_installed(client)} could not be adapted ({cause}), so its kernels may "
            f"lack probes or lines: {_remedy(client)}",
            file=sys.stderr,
        )


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _remedy(client: Client) -> str:
    return (
        f"warplens is tested with {client.name} {' and '.join(client.tested)}. "
        f"Run `pip install '{_package(client)[0]}=={client.tested[-1]}.*'`."
    )


def _installed(client: Client) -> str:
    return f"{client.name} {_package(client)[1] or 'of unknown version'}"


def _is_tested(client: Client) -> bool:
    return ".".join(_package(client)[1].split(".")[:2]) in client.tested


@functools.lru_cache(maxsize=None)
def _package(client: Client) -> tuple[str, str]:
    """Its name and version."""
    for name in client.packages:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return name, importlib.metadata.version(name)
    return client.packages[0], ""


def report(role: str, message: str) -> None:
    with contextlib.suppress(AttributeError):  # a child that was not given LD_PRELOAD
        ctypes.CDLL(None).warplens_report(role.encode(), message.encode(errors="replace"))
