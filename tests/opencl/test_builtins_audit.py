"""Every overload that clang's header declares builds, and a vector's agrees with the scalar's."""

import functools
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pytest

import warplens
from tests.opencl.elementwise import TYPES, draw, edges, ptx_of
from warplens import architectures
from warplens.host.opencl import builtins
from warplens.host.opencl.compiler import toolchain

pytestmark = pytest.mark.slow

ITEMS = 32
NOT_ELEMENTWISE = re.compile(
    r"(fast_)?(length|distance|normalize)|dot|cross|any|all|shuffle2?|v(load|store).*|atom.*"
    r"|async.*|prefetch|wait_group_events|get_.*|barrier|.*mem_fence"
)
RELATION = re.compile(r"is[a-z]+|signbit")


class Overload(NamedTuple):
    result: str
    name: str
    parameters: list[str]


@functools.cache
def declared():
    tools, target = toolchain.find(), architectures.lookup(architectures.DEFAULT)
    flags = [*tools.flags(target), *builtins.flags(tools, target), "-x", "cl", "-cl-std=CL1.2"]
    text = tools.run([*flags, "-E", "-P"], b"#include <opencl-c.h>")[0].decode()
    text = re.sub(r"__attribute__\(\(\w+\)\)", "", text).replace("unsigned ", "u")
    found = defaultdict(list)
    for result, name, parameters in re.findall(r"(?m)^(\w+) +(\w+)\((.*)\);", text):
        if "image" not in parameters and name != "printf":
            types = [each.strip() for each in parameters.split(",") if each != "void"]
            found[name].append(Overload(result, name, types))
    return found


def parts(type_):
    """Its element and its width."""
    return re.search(r"([a-z]+)(\d*) *\*?$", type_).groups()


def module_of(kernels):
    text = "\n".join(f"kernel void k{at}{rest}" for at, rest in enumerate(kernels))
    return warplens.load_ptx(ptx_of(text))


def calling(overload):
    """A kernel that makes one call, on zeros."""

    def argument(type_):
        if "event_t" in type_:
            return "&event" if "*" in type_ else "event"
        if "*" not in type_:
            return f"*(global {type_} *)in_global"
        space = re.search("global|local|constant|$", type_)[0] or "private"
        return f"({type_})in_{space}"

    call = f"{overload.name}({', '.join(map(argument, overload.parameters))})"
    if overload.result not in ("void", "event_t"):
        call = f"*(global {overload.result} *)in_global = {call}"
    return f"""(global long *in_global) {{
        local long16 in_local[1]; constant long16 in_constant[1] = {{0}};
        long16 in_private[1] = {{0}}; event_t event = 0; {call}; }}"""


def comparing(overload):
    """A kernel that calls it, then its scalar form for each element. Each pair of results goes to
    the halves of an array."""
    result, n = parts(overload.result)
    load = f"vload{n}(i, p{{}})" if n else "p{}[i]"
    store = f"vstore{n}({{}}, i, {{}});" if n else "{1}[i] = {0};"
    other = f"{ITEMS} * 16 + e"
    before, after, each, whole, single = "", "", "", [], []
    for k, type_ in enumerate(overload.parameters):
        element, width = parts(type_)
        if "*" in type_:
            before = f"{element} one; {element}{n} own; local {element}{n} near[{ITEMS}];"
            far = f"(global {element}{n} *)p{k} + 2 * {ITEMS} * 16 / {n or 1} + i"
            whole.append(far if "global" in type_ else "near + i" if "local" in type_ else "&own")
            single.append("&one")
            after, each = store.format(f"*({whole[-1]})", f"p{k}"), f"p{k}[{other}] = one;"
        else:
            whole.append(load.format(k) if width else f"p{k}[i]")
            single.append(f"p{k}[{'e' if width else 'i'}]")
    name = re.sub(r"^(convert_[a-z]+)\d+", r"\1", overload.name)
    if n and name == "select":
        single[2] = f"({parts(overload.parameters[2])[0]})({single[2]} >> 8 * sizeof *p2 - 1)"
    sign = "-" if n and RELATION.fullmatch(name) else ""
    pointers = "".join(f"global {parts(t)[0]} *p{k}, " for k, t in enumerate(overload.parameters))
    return f"""({pointers}global {result} *out) {{
        int i = get_local_id(0); {before}
        {store.format(f"{overload.name}({', '.join(whole)})", "out")} {after}
        #pragma nounroll
        for (int e = i * {n or 1}; e < (i + 1) * {n or 1}; ++e) {{
            out[{other}] = {sign}{name}({", ".join(single)}); {each}
        }} }}"""


def inputs(overload, random):
    arrays = []
    for type_ in overload.parameters:
        dtype = TYPES[parts(type_)[0]]
        values = random.permutation(np.concatenate([edges(dtype), draw(random, dtype, ITEMS * 16)]))
        if re.fullmatch("convert_[^_]*(_rt.)?|m..24|smoothstep|m(in|ax)|clamp", overload.name):
            values = random.uniform(0, 100, len(values)).astype(dtype)  # elsewhere undefined
        arrays.append(np.zeros(ITEMS * 64, dtype) if "*" in type_ else values)
    if overload.name in ("clamp", "smoothstep"):
        arrays[1 if overload.name == "clamp" else 0] //= 100
    return arrays


@pytest.mark.parametrize(
    "initial", ["a", "[bd-k]", "c(?!onvert)", "conv", "[l-r]", "[s-uw-z]", "v"]
)
def test_every_overload(initial):
    random, names = np.random.default_rng(7), [n for n in declared() if re.match(initial, n)]
    assert names
    for name in names:
        overloads = declared()[name]
        if NOT_ELEMENTWISE.fullmatch(name):
            module = module_of(map(calling, overloads))
            for at in range(len(overloads)):
                module[f"k{at}"].launch(1, 1, np.zeros(16, np.int64))
            continue
        module = module_of(map(comparing, overloads))
        for at, overload in enumerate(overloads):
            arrays = inputs(overload, random)
            out = np.zeros(ITEMS * 32, TYPES[parts(overload.result)[0]])
            module[f"k{at}"].launch(1, ITEMS, *arrays, out)
            stored = (a for a, t in zip(arrays, overload.parameters, strict=True) if "*" in t)
            for array in (out, *stored):
                got, expected = array[: ITEMS * 32].reshape(2, -1)
                np.testing.assert_array_equal(got, expected, err_msg=str(overload))
