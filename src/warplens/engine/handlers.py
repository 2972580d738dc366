"""Machine code for the forms that kernels use: compiled once, kept on disk, loaded on demand."""

import functools
import hashlib
import threading
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import llvmlite
from llvmlite import binding

from warplens import cache
from warplens.engine import _native, codegen
from warplens.engine.steps import Form

_lock = threading.Lock()


def addresses(handlers: Iterable[Form | str]) -> Mapping[Form | str, int]:
    """A table that has the address of each of these handlers."""
    with _lock:
        return _library().load(handlers)


class _Library:
    def __init__(self) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        processor = binding.get_host_cpu_name()
        # Only AVX code follows a handler, so none needs to clear the vector registers.
        features = f"{binding.get_host_cpu_features().flatten()},-vzeroupper"
        self._machine = binding.Target.from_default_triple().create_target_machine(
            cpu=processor, features=features, reloc="pic", codemodel="small"
        )
        self._loader = binding.create_mcjit_compiler(binding.parse_assembly(""), self._machine)
        self._addresses: dict[Form | str, int] = dict(_native.HANDLERS.items())

        here = Path(__file__).parent
        edition = hashlib.sha256(f"{llvmlite.__version__} {processor} {features}".encode())
        for source in [here / "codegen.py", *sorted(here.glob("semantics/*.py"))]:
            edition.update(source.read_bytes())
        self._folder = cache.folder("handlers", edition.hexdigest()[:16])

    def load(self, handlers: Iterable[Form | str]) -> Mapping[Form | str, int]:
        names = {
            form: "h" + hashlib.sha256(repr(form).encode()).hexdigest()[:24]
            for form in handlers
            if isinstance(form, Form) and form not in self._addresses
        }
        for form, name in names.items():
            self._loader.add_object_file(binding.ObjectFileRef.from_data(self._object(form, name)))
            self._loader.finalize_object()
            self._addresses[form] = self._loader.get_function_address(name)
        return self._addresses

    def _object(self, form: Form, name: str) -> bytes:
        path = self._folder / name
        try:
            return zlib.decompress(path.read_bytes())  # which also checks it
        except (OSError, zlib.error):
            module = binding.parse_assembly(codegen.generate(form, name))
            module.verify()
            code: bytes = self._machine.emit_object(module)
            cache.store(path, zlib.compress(code))
            return code


_library = functools.cache(_Library)
