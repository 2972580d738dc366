"""A binary as the bytes that programs and the cache keep."""

import dataclasses
import json
import zlib

from warplens.host.opencl.compiler.binary import Argument, Binary, Entry, Stage
from warplens.host.opencl.compiler.errors import InvalidBinary

_MAGIC = b"warplens OpenCL binary 0\n"


def encode(binary: Binary) -> bytes:
    return _MAGIC + zlib.compress(json.dumps(dataclasses.asdict(binary)).encode())


def decode(data: bytes) -> Binary:
    if not data.startswith(_MAGIC):
        raise InvalidBinary("the binary was not made by this version of warplens")
    try:
        fields = json.loads(zlib.decompress(data[len(_MAGIC) :]))
        kernels = {
            name: Entry(
                entry["symbol"],
                tuple(
                    Argument(**each | {"qualifiers": tuple(each["qualifiers"])})
                    for each in entry["arguments"]
                ),
                entry["required_size"] and tuple(entry["required_size"]),
                entry["attributes"],
            )
            for name, entry in fields["kernels"].items()
        }
        return Binary(
            Stage(fields["stage"]),
            fields["name"],
            fields["ptx"],
            kernels,
            fields["log"],
            tuple(fields["objects"]),
        )
    except (zlib.error, ValueError, LookupError, TypeError):
        raise InvalidBinary("the binary is damaged") from None
