"""A binary as the bytes that programs and the cache keep."""

import dataclasses
import hashlib
import json
import zlib
from typing import Any

from warplens.host.opencl.compiler import sources
from warplens.host.opencl.compiler.binary import Argument, Binary, Entry, Stage
from warplens.host.opencl.compiler.errors import InvalidBinary

_MAGIC = b"warplens OpenCL binary 2\n"
_START = len(_MAGIC) + hashlib.sha256().digest_size


def encode(binary: Binary) -> bytes:
    body = zlib.compress(json.dumps(dataclasses.asdict(binary)).encode(), level=1)
    return _MAGIC + hashlib.sha256(body).digest() + body


def decode(data: bytes) -> Binary:
    """The files that its PTX names exist afterwards, and hold the text that it was made from."""
    if not data.startswith(_MAGIC):
        raise InvalidBinary("the binary was not made by this version of warplens")
    try:
        stream = zlib.decompressobj()
        content = stream.decompress(data[_START:])
        body = data[_START : len(data) - len(stream.unused_data)]  # programs may pad a binary
        if hashlib.sha256(body).digest() == data[len(_MAGIC) : _START]:
            return sources.with_files(_binary(**json.loads(content)))
    except (zlib.error, ValueError, TypeError, AttributeError):
        pass
    raise InvalidBinary("the binary is damaged")


def _binary(stage: int, kernels: Any, objects: Any, **rest: Any) -> Binary:
    entries = {name: _entry(**fields) for name, fields in kernels.items()}
    return Binary(Stage(stage), kernels=entries, objects=tuple(objects), **rest)


def _entry(arguments: Any, required_size: Any, **rest: Any) -> Entry:
    arguments = tuple(_argument(**fields) for fields in arguments)
    return Entry(arguments=arguments, required_size=required_size and tuple(required_size), **rest)


def _argument(qualifiers: Any, **rest: Any) -> Argument:
    return Argument(qualifiers=tuple(qualifiers), **rest)
