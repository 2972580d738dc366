"""The built-ins that depend on the launch or on memory, and the instructions that they become."""

import re

import numpy as np
import pytest

from tests.opencl.elementwise import INTEGERS, TYPES, WIDTHS, evaluate, load, ptx_of, samples
from warplens import architectures, cache
from warplens.host.opencl import builtins
from warplens.host.opencl.compiler import toolchain


def test_work_items_know_their_place_and_the_dimensions_beyond():
    names = ("global_id", "local_id", "group_id", "global_size", "local_size", "num_groups")
    answers = "".join(f"*out++ = get_{name}(d);" for name in (*names, "global_offset"))
    text = f"""kernel void k(global ulong *out) {{
        out += 35 * ((get_global_id(2) * 6 + get_global_id(1)) * 8 + get_global_id(0));
        for (uint d = 0; d < 5; ++d) {{ {answers} }} }}"""
    out = np.zeros((2, 6, 8, 5, 7), np.uint64)
    load(text)["k"].launch((2, 3, 1), (4, 2, 2), out)
    for z, y, x in np.ndindex(2, 6, 8):
        axes = (x, 8, 4), (y, 6, 2), (z, 2, 2), (0, 1, 1), (0, 1, 1)
        expected = [[i, i % size, i // size, n, size, n // size, 0] for i, n, size in axes]
        assert out[z, y, x].tolist() == expected


@pytest.mark.parametrize("name", ["int", "uint", "long", "ulong"])
@pytest.mark.parametrize("space", ["global", "local"])
def test_atomics(name, space):
    prefix = "atom" if "long" in name else "atomic"
    text = f"""kernel void k(global {name} *values, global {name} *out, global {name} *old) {{
        local {name} near[11];
        {space} {name} *p = {"out" if space == "global" else "near"};
        int i = get_local_id(0);
        {name} v = values[i], seen;
        if (i < 11) p[i] = values[0];
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        {prefix}_add(p, v); {prefix}_sub(p + 1, v); {prefix}_inc(p + 2); {prefix}_dec(p + 3);
        {prefix}_min(p + 4, v); {prefix}_max(p + 5, v);
        {prefix}_and(p + 6, v | ~({name})0xff); {prefix}_or(p + 7, v & 0xff);
        {prefix}_xor(p + 8, v);
        do seen = ((volatile {space} {name} *)p)[9];
        while ({prefix}_cmpxchg(p + 9, seen, seen + v) != seen);
        old[i] = {prefix}_xchg(p + 10, v);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (i < 11) out[i] = p[i]; }}"""
    values = samples(INTEGERS[name], count=64)[0][-64:].copy()
    out, old = np.zeros(11, values.dtype), np.zeros_like(values)
    load(text)["k"].launch(1, 64, values, out, old)
    first, total, byte = values[:1], values.sum(dtype=values.dtype), values.dtype.type(0xFF)
    expected = [
        *(first + total, first - total, first + 64, first - 64, [values.min()], [values.max()]),
        first & np.bitwise_and.reduce(values | ~byte),
        first | np.bitwise_or.reduce(values & byte),
        *(first ^ np.bitwise_xor.reduce(values), first + total),
    ]
    assert out[:10].tolist() == np.concatenate(expected).tolist()
    assert sorted([*old, out[10]]) == sorted([*values, *first])


@pytest.mark.parametrize(("type_", "step"), [("int", 1), ("int3", 4), ("int8", 8)])
def test_a_work_group_gathers_and_scatters(type_, step):
    text = f"""kernel void k(global {type_} *in, global {type_} *out) {{
        local {type_} tile[50];
        prefetch(in, 100);
        event_t event = async_work_group_strided_copy(tile, in, 50, 2, 0);
        wait_group_events(1, &event);
        event = async_work_group_strided_copy(out + 50, tile, 50, 3, 0);
        event = async_work_group_copy(out, tile, 50, event);
        wait_group_events(1, &event); }}"""
    source = np.arange(100 * step, dtype=np.int32).reshape(100, step)
    out, expected = np.zeros((2, 200, step), np.int32)
    load(text)["k"].launch(1, (4, 3, 3), source, out)
    expected[:50] = expected[50::3] = source[::2]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", [*TYPES, "half"])
def test_vector_loads_and_stores_need_no_alignment_and_touch_only_their_elements(name):
    kind = "_half" if name == "half" else ""
    module = load(
        "".join(
            f"kernel void k{n}(global {name} *p) {{"
            f"    vstore{kind}{n}(vload{kind}{n}(1, p + 1), 0, p + 1); }}"
            for n in WIDTHS
        )
    )
    for n in WIDTHS:
        values = np.arange(2 * n + 1, dtype=TYPES.get(name, np.float16))
        module[f"k{n}"].launch(1, 1, values)
        assert values.tolist() == [0, *[*range(n + 1, 2 * n + 1)] * 2]


@pytest.mark.parametrize(("n", "step"), [(3, 4), (8, 8)])
def test_aligned_halves(n, step):
    text = f"kernel void k(global half *p) {{ vstorea_half{n}(vloada_half{n}(1, p), 0, p); }}"
    values = np.arange(step + n, dtype=np.float16)
    load(text)["k"].launch(1, 1, values)
    assert values.tolist() == [*range(step, step + n), *range(n, step + n)]


def test_shuffles_and_tests_of_signs():
    a, b, mask = np.random.default_rng(8).integers(-(2**31), 2**31, (3, 200, 4), np.int32)
    expected = {
        "shuffle(a, as_uint4(c))": np.take_along_axis(a, mask % 4, 1),
        "shuffle2(a, b, as_uint4(c))": np.take_along_axis(np.hstack([a, b]), mask % 8, 1),
        "(int4)any(a)": (a < 0).any(1).repeat(4),
        "(int4)all(a)": (a < 0).all(1).repeat(4),
    }
    results = evaluate(dict.fromkeys(expected, "int"), a.ravel(), b.ravel(), mask.ravel(), width=4)
    for expression, got in results.items():
        np.testing.assert_array_equal(got, expected[expression].ravel(), err_msg=expression)


PRINTED = {
    r'"%2.2v4hlf", (float4)(1, 2, 3, 4)': "1.00,2.00,3.00,4.00",
    r'"%#v4hhx", (uchar4)(0xFA, 0xFB, 0xFC, 0)': "0xfa,0xfb,0xfc,0",
    r'"%v3hhd|%v2hu|%d", (char3)(-1, 2, -128), (ushort2)(65535, 1), 7': "-1,2,-128|65535,1|7",
    r'"%d %+v3ld %v2lg", 1, (long3)(LONG_MIN, 0, 1), (double2)(1e300, -0.5)': (
        "1 -9223372036854775808,+0,+1 1e+300,-0.5"
    ),
    r'"%c %v16hlX", 65, (uint16)((uint8)10, (uint8)~0u)': "A "
    + "A," * 8
    + "FFFFFFFF," * 7
    + "FFFFFFFF",
    r'"%v8le", (double8)2': ",".join(["2.000000e+00"] * 8),
    r'"%v2d %.1v2f", (int2)(3, -4), (float2)(0.5f, INFINITY)': "3,-4 0.5,inf",
    r'"[%s] [%-4.2s] [%s]", "text", "abc", ""': "[text] [ab  ] []",
    r'"%5.1f %a %G %% %hhd %lu", 2.25f, 1.0f, 1e-10, 257, ULONG_MAX': (
        "  2.2 0x1p+0 1E-10 % 1 18446744073709551615"
    ),
    r'"no arguments"': "no arguments",
}


def test_printf():
    calls = "".join(f'*status++ = printf({each}); printf("\\n");' for each in PRINTED)
    status = np.ones(len(PRINTED), np.int32)
    launch = load(f"kernel void k(global int *status) {{ {calls} }}")["k"].launch(1, 1, status)
    assert launch.output.splitlines() == list(PRINTED.values())
    assert not status.any()


def test_printf_says_when_its_format_is_invalid():
    text = 'kernel void k(global int *status) { *status = printf("%d %v5d", 1, 2); }'
    status = np.zeros(1, np.int32)
    assert load(text)["k"].launch(1, 1, status).output == "1 %v5d"
    assert status[0] == -1


INSTRUCTIONS = {
    "f[0] = fma(f[1], f[2], f[3])": "fma.rn.f32",
    "f[0] = mad(f[1], f[2], f[3])": "fma.rn.f32",
    "f[0] = sqrt(f[1])": "sqrt.rn.f32",
    "f[0] = rsqrt(f[1])": "rsqrt.approx.f32",
    "f[0] = exp2(f[1])": "ex2.approx.f32",
    "f[0] = native_sin(f[1])": "sin.approx.f32",
    "f[0] = native_divide(f[1], f[2])": "div.approx.f32",
    "f[0] = fmax(f[1], f[2])": "max.f32",
    "f[0] = clamp(f[1], f[2], f[3])": "max.f32 min.f32",
    "f[0] = floor(f[1])": "cvt.rmi.f32.f32",
    "f[0] = convert_float_rtp(i[1])": "cvt.rp.f32.s32",
    "i[0] = convert_int_sat_rte(f[1])": "cvt.rni.s32.f32",
    "vstore_half_rtz(f[1], 0, (global half *)i)": "cvt.rz.f16.f32",
    "i[0] = mul24(i[1], i[2])": "mul24.lo.s32",
    "i[0] = mul_hi(i[1], i[2])": "mul.hi.s32",
    "i[0] = popcount(i[1])": "popc.b32",
    "i[0] = clz(i[1])": "clz.b32",
    "i[0] = rotate(i[1], i[2])": "shf.l.wrap.b32",
    "atomic_max(i, i[1])": "atom.global.max.s32",
    "atom_add((global ulong *)i, 2ul)": "atom.global.add.u64",
    "barrier(CLK_LOCAL_MEM_FENCE)": "bar.sync",
    "mem_fence(CLK_LOCAL_MEM_FENCE)": "membar.cta",
    "write_mem_fence(CLK_GLOBAL_MEM_FENCE)": "membar.gl",
}


def test_what_a_gpu_does_in_one_instruction_is_one_instruction():
    head = "(global float *f, global int *i)"
    code = ptx_of(
        "\n".join(f"kernel void k{n}{head} {{ {s}; }}" for n, s in enumerate(INSTRUCTIONS))
    )
    opcodes = (re.findall(r"(?m)^\s+([a-z][\w.]*)[\s;]", body) for body in code.split(".entry")[1:])
    work = [" ".join(o for o in each if not re.match(r"ld\.|st\.|ret", o)) for each in opcodes]
    assert dict(zip(INSTRUCTIONS, work, strict=True)) == INSTRUCTIONS


def test_a_built_in_is_charged_to_the_line_that_calls_it():
    text = "kernel void k(global float *a) {\n  float x = a[0];\n  x = tgamma(x);\n  a[0] = x;\n}"
    lines = load(text)["k"].launch(1, 1, np.full(1, 4.5, np.float32)).lines
    assert {line for _, line in lines} <= {1, 2, 3, 4, 5}
    assert max(lines, key=lambda place: lines[place]["warp_instructions"])[1] == 3


def test_the_macros_are_those_of_the_extensions(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "folder", (tmp_path / "file").joinpath)  # which cannot be written
    tools, target = toolchain.find(), architectures.lookup(architectures.DEFAULT)
    flags = [*tools.flags(target), *builtins.flags(tools, target), "-x", "cl"]
    macros = tools.run([*flags, "-E", "-dM"], b"")[0].decode()
    assert sorted(re.findall(r"#define (cl_\w+)", macros)) == sorted(builtins.EXTENSIONS)
    assert b"envreg9" in tools.run([*flags, "-S"], b"int f(void) { return get_work_dim(); }")[0]
