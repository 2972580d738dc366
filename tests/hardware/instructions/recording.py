"""The file of recorded results: a line of JSON that lists the forms, then their arrays, in xz."""

import json
import lzma
from functools import cache
from pathlib import Path

import numpy as np

from .forms import Form
from .inputs import zeros

PATH = Path(__file__).with_name("sm_90.xz")
CASES = 1024


def save(path, machine, cases, results):
    header = {"machine": machine, "cases": cases, "forms": [str(form) for form in results]}
    arrays = (array[:cases].tobytes() for arrays in results.values() for array in arrays)
    path.write_bytes(lzma.compress(json.dumps(header).encode() + b"\n" + b"".join(arrays)))


@cache
def load(path=PATH):
    """From each form to its arrays of results."""
    line, _, data = lzma.decompress(path.read_bytes()).partition(b"\n")
    header, offset, results = json.loads(line), 0, {}
    for opcode, *operands in map(str.split, header["forms"]):
        form = Form(opcode, tuple(operands))
        results[form] = [zeros(kind, header["cases"]) for kind in form.results]
        for array in results[form]:
            array.flat = np.frombuffer(data, array.dtype, array.size, offset)
            offset += array.nbytes
    return results
