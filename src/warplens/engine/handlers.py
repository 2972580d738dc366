"""Machine code for the forms that kernels use: compiled once, kept on disk, loaded on demand.

Handlers are packed side by side. LLVM's own loader starts each on a new page, where they all
compete for the same few sets of the instruction cache. A warm run does not import LLVM at all.
"""

import ctypes
import functools
import hashlib
import mmap
import os
import threading
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import llvmlite

from warplens import cache
from warplens.engine import _native, processor
from warplens.engine.layout import align
from warplens.engine.steps import Form

_CHUNK_BYTES = 1 << 20
_ALIGNMENT = 64
_lock = threading.Lock()
# The second tier's threads take it too, and a forked child would wait for them for ever.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def addresses(handlers: Iterable[Form | str]) -> Mapping[Form | str, int]:
    """A table that has the address of each of these handlers."""
    with _lock:
        return _library().load(handlers)


def installed(code: bytes) -> int:
    """The address of some more code. Kernels that have the same share it."""
    with _lock:
        return _library().install(code)


@functools.cache
def folder() -> Path:
    """The cache's, for code that this version makes for this CPU."""
    here = Path(__file__).parent
    fields = _native.WARP_FIELDS, _native.SHAPE_FIELDS, _native.REACH_FIELDS
    layouts = *fields, _native.UNIFORM, list(_native.Space)
    edition = hashlib.sha256(f"{llvmlite.__version__} {processor.description()} {layouts}".encode())
    for source in [
        here / "codegen.py",
        here / "compiler.py",
        here / "steps.py",
        here.parent / "ptx" / "matrices.py",
        *sorted(here.glob("semantics/*.py")),
        *sorted(here.glob("jit/*.py")),
    ]:
        edition.update(source.read_bytes())
    return cache.folder("handlers", edition.hexdigest()[:16]).absolute()


def cached(path: Path) -> bytes | None:
    try:
        return zlib.decompress(path.read_bytes())  # which also checks it
    except (OSError, zlib.error):
        return None


def keep(path: Path, code: bytes) -> None:
    cache.store(path, zlib.compress(code))


class _Library:
    def __init__(self) -> None:
        self._addresses: dict[Form | str, int] = dict(_native.HANDLERS.items())
        self._installed: dict[bytes, int] = {}
        self._chunks: list[mmap.mmap] = []
        self._used = 0

    def load(self, handlers: Iterable[Form | str]) -> Mapping[Form | str, int]:
        for form in handlers:
            if isinstance(form, Form) and form not in self._addresses:
                self._addresses[form] = self.install(self._code(form))
        return self._addresses

    def _code(self, form: Form) -> bytes:
        path = folder() / hashlib.sha256(repr(form).encode()).hexdigest()[:24]
        if (code := cached(path)) is None:
            from warplens.engine import codegen, compiler

            keep(path, code := compiler.compile_function(codegen.generate(form)))
        return code

    def install(self, code: bytes) -> int:
        if (digest := hashlib.sha256(code).digest()) not in self._installed:
            self._installed[digest] = self._place(code)
        return self._installed[digest]

    def _place(self, code: bytes) -> int:
        if not self._chunks or self._used + len(code) > len(self._chunks[-1]):
            access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
            size = max(_CHUNK_BYTES, len(code))
            self._chunks.append(mmap.mmap(-1, size, mmap.MAP_PRIVATE, access))
            self._used = 0
        chunk, start = self._chunks[-1], self._used
        chunk[start : start + len(code)] = code
        self._used = align(start + len(code), _ALIGNMENT)
        return ctypes.addressof(ctypes.c_char.from_buffer(chunk, start))


_library = functools.cache(_Library)
