"""What the PTX does, and whether it is what a GPU's own compiler would give."""

import numpy as np
import pytest

import warplens
from tests.opencl.compiling import SM_80, build, compile_object, instructions, results, run, source
from warplens import architectures, ptx, toolkit
from warplens.host.opencl import compiler
from warplens.trace import demangle

SCALARS = {"char": "i1", "ushort": "u2", "int": "i4", "ulong": "u8", "float": "f4", "double": "f8"}


def resources(binary, name="k", arch="sm_80"):
    module, symbol = ptx.Module(binary.ptx), binary.kernels[name].symbol
    return toolkit.resources(ptx.extract(module, symbol), symbol, arch)


def test_what_a_kernel_says_of_itself():
    (entry,) = build("""
    typedef struct { char c; float3 v; } Body;
    kernel __attribute__((reqd_work_group_size(8, 4, 1), work_group_size_hint(2, 1, 1)))
    __attribute__((vec_type_hint(uchar4)))
    void k(global const float4 *restrict a, local volatile unsigned int *b,
           constant Body *c, Body d) {}
    """).kernels.values()
    assert entry.arguments == (
        compiler.Argument("a", "global", "float4*", ("const", "restrict"), 8),
        compiler.Argument("b", "local", "uint*", ("volatile",), 8),
        compiler.Argument("c", "constant", "Body*", ("const",), 8),
        compiler.Argument("d", "private", "Body", (), 32),
    )
    assert entry.required_size == (8, 4, 1)
    assert entry.attributes == (
        "reqd_work_group_size(8,4,1) work_group_size_hint(2,1,1) vec_type_hint(uchar4)"
    )


@pytest.mark.parametrize("scalar", SCALARS)
def test_arguments_of_every_width_arrive(scalar):
    widths = {1: 1, 2: 2, 3: 4, 4: 4, 8: 8, 16: 16}
    parameters = ", ".join(f"char pad{n}, {scalar}{n if n > 1 else ''} a{n}" for n in widths)
    body = "".join(f"vstore{n}(a{n}, 0, out + 16 * {row});" for row, n in enumerate(widths) if row)
    binary = build(f"kernel void k(global {scalar} *out, {parameters}) {{ *out = a1; {body} }}")
    values = {n: (-np.arange(n, n + room)).astype(SCALARS[scalar]) for n, room in widths.items()}
    sizes = [argument.size for argument in binary.kernels["k"].arguments[2::2]]
    assert sizes == [value.nbytes for value in values.values()]
    out = np.zeros((len(widths), 16), SCALARS[scalar])
    run(binary, out, *(each for value in values.values() for each in (b"x", value.tobytes())))
    for row, n in enumerate(widths):
        assert out[row, :n].tolist() == values[n][:n].tolist()
    assert resources(binary)


def test_structures_arrive():
    binary = build("""
    typedef struct __attribute__((packed)) { char c; int i; } Packed;
    typedef struct { short s; long table[3]; } Padded;
    typedef union { uchar bytes[3]; } Odd;
    kernel void k(global long *out, Odd odd, Packed packed, Padded padded) {
      padded.table[0] += packed.i;
      out[0] = padded.table[odd.bytes[0]] + padded.table[odd.bytes[2]] + padded.s + packed.c;
    }""")
    assert [argument.size for argument in binary.kernels["k"].arguments] == [8, 3, 5, 32]
    packed = np.array((-1, 70000), "i1,i4").tobytes()
    padded = np.array((20, (1, 2, 300)), np.dtype("i2,3i8", align=True)).tobytes()
    run(binary, out := np.zeros(1, np.int64), bytes([0, 1, 2]), packed, padded)
    assert out[0] == 70001 + 300 + 20 - 1


def test_a_tiled_product_is_as_a_gpu_would_have_it():
    binary = build("""
    inline float dot_of(local const float *row, constant float *weights) {
      float terms[8], sum = 0;
      for (int j = 0; j < 8; j++) terms[j] = row[j];
      for (int j = 0; j < 8; j++) sum += terms[j] * weights[j];
      return sum;
    }
    kernel void k(global const float4 *restrict in, constant float *weights, global float *out) {
      local float4 tile[64];
      tile[get_local_id(0)] = in[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      float sum = dot_of((local float *)tile + get_local_id(0), weights);
      out[get_global_id(0)] = clamp(sqrt(sum), 0.0f, exp(sum));
    }""")
    opcodes = {each.opcode for each in instructions(binary, ("ld", "st", "call", "cvta"))}
    assert opcodes == {
        *("ld.param.u64", "ld.global.nc.v4.f32", "st.shared.v4.f32"),
        *("ld.shared.f32", "ld.const.f32", "st.global.f32"),
    }
    assert (resources(binary).stack_bytes, resources(binary).shared_bytes) == (0, 1024)


def test_large_structures_and_arrays_are_not_moved_byte_by_byte():
    binary = build("""
    typedef struct { int words[41]; } Large;
    kernel void k(global Large *p) {
      int counts[50] = {0};
      p[1] = p[0];
      counts[p->words[1]]++;
      p->words[0] = counts[p->words[2]] - counts[p->words[1]];
    }""")
    run(binary, words := np.arange(83, dtype=np.int32))
    assert words.tolist() == [-1, *range(1, 41), *range(41), 82]
    assert not [each for each in instructions(binary, ("ld", "st")) if each.opcode.endswith("8")]


def test_restrict_moves_no_load_over_a_barrier():
    binary = build("""kernel void k(global int *restrict out, global int *restrict box) {
      int before = *box;
      barrier(CLK_GLOBAL_MEM_FENCE);
      if (get_local_id(0) == 63) *box = 7;
      barrier(CLK_GLOBAL_MEM_FENCE);
      out[get_local_id(0)] = *box - before;
    }""")
    run(binary, out := np.zeros(64, np.int32), np.zeros(1, np.int32), threads=64)
    assert out.tolist() == [7] * 64


def test_kernels_call_kernels_and_functions_that_stay_calls():
    binary = build("""
    constant int primes[] = {2, 3, 5};
    __attribute__((noinline)) int3 scaled(int3 v, int by) { return v * primes[by]; }
    __attribute__((noinline)) char2 swapped(char2 v) { return v.yx; }
    kernel void inner(global int *out, int3 v) { vstore3(scaled(v, out[0] + 2), 0, out); }
    kernel void k(global int *out) {
      inner(out, (int3)(convert_int2(swapped((char2)(2, out[0] + 1))), 3));
    }""")
    assert list(binary.kernels) == ["inner", "k"]
    assert results(binary, 3) == [5, 10, 15]
    assert toolkit.resources(binary.ptx, "k", "sm_80")


def test_constants_of_every_scope():
    binary = build("""
    constant char *constant words[] = {"ab", "cd"};
    kernel void k(global int *p) {
      constant int tens[] = {1000, 2000};
      const int ones[] = {10000, 20000, 30000};
      *p = words[*p + 1][1] + tens[*p] + ones[*p + 2];
    }""")
    assert results(binary) == [ord("d") + 1000 + 30000]


def test_names_that_ptx_has_a_use_for():
    names = ["add", "ret", "_", "WARP_SZ", "_Z3foov", "inlined_at", "vprintf", "größe"]
    kernels = (
        f"kernel void {n}(global int *p) {{ *p = retval0(param0[*p]) + {i}; }}"
        for i, n in enumerate(names)
    )
    binary = build(
        "constant int param0[] = {10, 20};\n"
        "__attribute__((noinline)) int retval0(int x) { return x * x; }\n" + "\n".join(kernels)
    )
    assert list(binary.kernels) == names
    for index, name in enumerate(names):
        assert results(binary, name=name) == [100 + index]
        assert demangle(binary.kernels[name].symbol) == name or not name.isascii()
    assert toolkit.resources(binary.ptx, "add", "sm_80")


def test_a_fault_names_a_local_array():
    binary = build("""kernel void k(global int *out) {
      local int tile[4];
      tile[get_local_id(0)] = 1;
      barrier(CLK_LOCAL_MEM_FENCE);
      *out = tile[*out];
    }""")
    with pytest.raises(warplens.KernelFault, match=r"k\.cl:3: .*after (\w+ )*tile \(16 bytes\)"):
        results(binary, threads=5)


def test_bounds_reach_ptxas():
    text = """kernel %s void k(global float *p) {
      float kept[96];
      _Pragma("unroll") for (int i = 0; i < 96; i++) kept[i] = p[i];
      barrier(CLK_GLOBAL_MEM_FENCE);
      _Pragma("unroll") for (int i = 0; i < 96; i++) p[i] = kept[95 - i];
    }"""
    assert resources(build(text % "")).registers > 96
    assert resources(build(text % "", "-cl-nv-maxrregcount=40")).registers <= 40
    assert (
        resources(build(text % "__attribute__((reqd_work_group_size(32, 32, 1)))")).registers <= 64
    )


def test_the_newest_architecture():
    text = "kernel void k(global int *p) { *p = 1; }"
    binary = compiler.build(source(text), "", architectures.lookup("sm_120"))
    assert resources(binary, arch="sm_120")


@pytest.mark.parametrize(
    ("text", "log"),
    [
        ("\nkernel void k() { oops; }", "k.cl:2:19: error: use of undeclared identifier 'oops'"),
        ("#include <math.h>", "program.cl:1:10: fatal error: 'math.h' file not found"),
        ("int f();\nkernel void k() {\n  f(); }", "k.cl:3:3: error: 'f' is used but defined nowh"),
        ("extern constant int n;\nkernel void k(global int *p) { *p = n; }", "2:37: error: 'n' is"),
        ("kernel void k(global int *p) { if (*p) k(p + 1), *p = 1; }", "'k' is recursive"),
        ("#pragma clang __debug crash", "error: clang-19 crashed on this program"),
        ("#pragma clang __debug llvm_fatal_error", "crashed on this program: #pragma clang"),
    ],
)  # fmt: skip
def test_failures_say_where_and_why(text, log):
    with pytest.raises(compiler.BuildFailure) as raised:
        build(text)
    assert log in str(raised.value)


@pytest.mark.parametrize("options", ["", "-cl-opt-disable"])
def test_kernels_with_images_leave_the_others_usable(options):
    text = """typedef sampler_t picker;
    constant sampler_t nearest = CLK_FILTER_NEAREST;
    __attribute__((noinline)) float at(image2d_t i) { return read_imagef(i, nearest, (int2)0).x; }
    kernel void blur(global float *p, image2d_t in) { *p = at(in) + get_image_width(in); }
    kernel void pick(picker s) {}
    kernel void k(global int *p) { *p = 7; }"""
    binary = build(text, options)
    assert results(binary) == [7]
    assert [each.image for each in binary.kernels.values()] == ["image2d_t in", "sampler_t s", ""]
    assert "program.cl:4:1: warning: 'blur' cannot be launched: it takes 'image2d_t" in binary.log


@pytest.mark.parametrize("head", ["inline __kernel void", "kernel void inline"])
def test_a_kernel_may_be_inline(head):
    assert results(build(head + " k(global int *p) { *p = 7; }")) == [7]


def test_inline_ptx():
    binary = build("""kernel void k(global int *p) {
      int lane;
      asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
      p[get_local_id(0)] = lane;
    }""")
    assert results(binary, 34, threads=34) == [*range(32), 0, 1]


def test_an_empty_program_has_no_kernels():
    assert build("").kernels == {}


def test_objects_and_libraries_link():
    headers = {"lib/shared.h": b"inline int twice(int x) { return 2 * x; }\nint f(int), g(int);"}
    texts = [
        """constant int base = 100;
        static int own() { return 1; }
        int f(int x) { return twice(x) + own(); }""",
        """extern constant int base;
        static int own() { return base; }
        int g(int x) { return twice(x) + own(); }""",
        "kernel void k(global int *p) { *p = f(1) + g(10) + abs(*p); }",
    ]
    f, g, main = (compile_object(f'#include "lib/shared.h"\n{t}', headers=headers) for t in texts)
    library = compiler.decode(compiler.encode(compiler.link([f, g], "-create-library", SM_80)))
    assert (f.stage, library.stage) == (compiler.Stage.OBJECT, compiler.Stage.LIBRARY)
    program = compiler.link([library, main], "", SM_80)
    assert results(program) == [3 + 120]
    for inputs, log in [
        ([main, f], "k.cl:2:44: error: 'g' is used but defined nowhere"),
        ([main, library, g], "error: 'g' is defined more than once"),
        ([program], "only compiled objects and libraries"),
    ]:
        with pytest.raises(compiler.BuildFailure, match=log):
            compiler.link(inputs, "", SM_80)
