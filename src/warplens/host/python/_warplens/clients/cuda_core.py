"""cuda.core. What it compiles and links goes through the adapter of cuda.bindings."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from . import ON_GPU, sources
from .adapting import Function, kernel_cache, replaces


def adapt_program(program: Any) -> None:
    @replaces(program, "warn")
    def warn(original: Function, message: Any, *arguments: Any, **options: Any) -> None:
        if ON_GPU or "ptx will not be loadable" not in str(message):  # the CPU takes any version
            original(message, *arguments, **options)


def adapt_cache(file_stream: Any) -> None:
    @replaces(file_stream.FileStreamProgramCache, "__init__")
    def initialise(original: Function, cache: Any, path: Any = None, **options: Any) -> None:
        real = file_stream.Path(file_stream._default_cache_dir() if path is None else path)
        original(cache, kernel_cache("cuda.core") + str(real.resolve()), **options)

    @replaces(import_module("._keys", file_stream.__package__)._KeyBackend, "encode_code")
    def encode_code(original: Function, backend: Any, code: Any, code_type: str) -> Any:
        """A source that has moved has other lines, and so needs another key."""
        if code_type == "c++" and isinstance(code, str):
            code = sources.with_lines(code, from_literals=True)
        return original(backend, code, code_type)
