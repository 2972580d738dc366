"""Evaluates OpenCL C expressions on NumPy arrays, with no OpenCL API between."""

import functools
from pathlib import Path

import numpy as np

import warplens
from warplens import architectures
from warplens.host.opencl import compiler

INTEGERS = {
    "char": np.int8, "uchar": np.uint8, "short": np.int16, "ushort": np.uint16,
    "int": np.int32, "uint": np.uint32, "long": np.int64, "ulong": np.uint64,
}  # fmt: skip
FLOATS = {"float": np.float32, "double": np.float64}
TYPES = INTEGERS | FLOATS
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}
WIDTHS = (2, 3, 4, 8, 16)
BLOCK = 64


def ptx_of(text, options=""):
    source = compiler.Source(text.encode(), Path.cwd())
    return compiler.build(source, options, architectures.lookup(architectures.DEFAULT)).ptx


@functools.cache
def load(text, options=""):
    return warplens.load_ptx(ptx_of(text, options))


def evaluate(expressions, *arrays, width=1, options=""):
    """`expressions` gives each one's scalar type. They call the arrays' elements a, b and c, or
    vectors of `width` of them, and may use the variables `whole` and `exponent`."""
    n = "" if width == 1 else width
    count = len(arrays[0])
    padded = count + -count % (BLOCK * width)
    inputs = [np.resize(array, padded) for array in arrays]
    outputs = [np.zeros(padded, TYPES[type_]) for type_ in expressions.values()]
    types = [NAMES[array.dtype] for array in inputs + outputs]
    body = [f"size_t i = get_global_id(0); {types[0]}{n} whole; int{n} exponent;"]
    for k, name in enumerate("abc"[: len(inputs)]):
        body.append(f"{types[k]}{n} {name} = {f'vload{n}(i, p{k})' if n else f'p{k}[i]'};")
    for k, expression in enumerate(expressions, len(inputs)):
        body.append(f"vstore{n}(({expression}), i, p{k});" if n else f"p{k}[i] = ({expression});")
    parameters = ", ".join(f"global {type_} *p{k}" for k, type_ in enumerate(types))
    kernel = load(f"kernel void k({parameters}) {{\n" + "\n".join(body) + "\n}", options)["k"]
    kernel.launch(padded // width // BLOCK, BLOCK, *inputs, *outputs)
    return {each: output[:count] for each, output in zip(expressions, outputs, strict=True)}


def edges(dtype):
    """The values at which functions tend to go wrong."""
    if np.issubdtype(dtype, np.integer):
        info = np.iinfo(dtype)
        powers = [0, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 24, 1 << 31, 1 << 32, 1 << 53]
        near = {s * p + d for p in [*powers, info.max] for s in (1, -1) for d in (-1, 0, 1)}
        return np.array(sorted(n for n in near if info.min <= n <= info.max), dtype)
    info = np.finfo(dtype)
    small = [0, info.smallest_subnormal, info.tiny / 3, info.tiny, 0.25, 0.5 - info.epsneg / 2, 0.5]
    large = [1 - info.epsneg, 1, 1 + info.eps, 1.5, 2, 2.5, 3, np.pi / 2, np.pi, 10, 1 / info.eps]
    values = np.array([*small, *large, 1 / info.eps + 1, 2.0**31, info.max, np.inf], dtype)
    return np.concatenate([values, -values, np.array([np.nan], dtype)])


def draw(random, dtype, count):
    """Any bits at all, and numbers of every moderate size."""
    bits = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
    if np.issubdtype(dtype, np.integer):
        shifts = random.integers(0, 8 * bits.itemsize, count).astype(dtype)
        return np.where(random.random(count) < 0.5, bits, bits >> shifts)
    moderate = random.uniform(-1, 1, count) * 2.0 ** random.integers(-3, 11, count)
    near_one = 1 + random.uniform(-1, 1, count) * 2.0 ** random.integers(-30, 0, count)
    subnormal = random.uniform(-4, 4, count) * np.finfo(dtype).tiny
    with np.errstate(invalid="ignore"):
        kinds = [bits + 0, moderate, near_one, np.round(moderate * 2) / 2, subnormal]
    chosen = random.choice(len(kinds), count, p=[0.25, 0.55, 0.1, 0.05, 0.05])
    return np.choose(chosen, kinds).astype(dtype)


def samples(*dtypes, count=2000, seed=1):
    """An array for each type: every combination of their edges, then random values."""
    random = np.random.default_rng(seed)
    grids = np.meshgrid(*(edges(dtype)[:: 1 if len(dtypes) < 3 else 2] for dtype in dtypes))
    return [np.concatenate([grid.ravel(), draw(random, grid.dtype, count)]) for grid in grids]
