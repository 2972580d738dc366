import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.opencl.compiling import SM_80, build, compile_object, instructions, results
from warplens.host.opencl import compiler
from warplens.host.opencl.compiler.options import for_compiling, for_linking


@pytest.mark.parametrize(
    ("text", "flags", "folders"),
    [
        ("", [], []),
        (" \t-DA  -D B=2\n-D C= -U D ", ["-DA", "-DB=2", "-DC=", "-UD"], []),
        ('-I a -Ib -I "c d" -I"e f" "-Ig h"', [], ["a", "b", "c d", "e f", "g h"]),
        (r"-I 'i j' -I k\ l", [], ["i j", "k l"]),
        (r"-I C:\kernels\new -I it's", [], [r"C:\kernels\new", "it's"]),
        ("-D T=\"unsigned int\" -D'F(x, y)=x + y'", ["-DT=unsigned int", "-DF(x, y)=x + y"], []),
        (r'-DS=\"a\" -DT="\"b c\"" ' "-DU='\"d\"'", ['-DS="a"', '-DT="b c"', '-DU="d"'], []),
        (r"-DA='a' -DB=' ' -DC='\n' -D'D'", ["-DA='a'", "-DB=' '", r"-DC='\n'", "-DD"], []),
        ("-cl-no-signed-zeroes -Wall -w", ["-cl-no-signed-zeros", "-Wall", "-w"], []),
        ("-g -O3 -cl-nv-verbose -cl-nv-arch sm_80 -cl-nv-opt-level=3 -fno-bin-llvmir", [], []),
        ("-cl-kernel-arg-info -cl-strict-aliasing -cl-uniform-work-group-size", [], []),
    ],
)  # fmt: skip
def test_spellings(text, flags, folders):
    options = for_compiling(text)
    assert (options.flags, options.folders) == (flags, folders)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("-cl-fast", "'-cl-fast'"),
        ("kernels.cl", "'kernels.cl'"),
        ("-DA -D", "-D needs a value"),
        ("-I", "-I needs a value"),
        ("-D 2x", "'2x'"),
        ("-D -w", "'-w'"),
        ('-I "a b', "never closed"),
        ("-cl-std=CL1.3", "'CL1.3'"),
        ("-cl-std=CLC++", "'CLC++'"),
        ("-cl-nv-maxrregcount=many", "'many'"),
        ("-create-library", "'-create-library'"),
        ("-Xclang -load", "'-Xclang'"),
        ("-Wp,-MD,file", "'-Wp,-MD,file'"),
        ("@file", "'@file'"),
    ],
)
def test_a_bad_option_is_named(text, named):
    with pytest.raises(compiler.InvalidOptions) as raised:
        compiler.check_options(text)
    assert named in str(raised.value)


def test_link_options():
    assert for_linking("-create-library -enable-link-options").makes_library
    assert not for_linking("-cl-fast-relaxed-math -cl-no-signed-zeroes").makes_library
    for text in "-DA", "-enable-link-options":
        with pytest.raises(compiler.InvalidOptions, match=text):
            for_linking(text)


PIECES = ["-D", "-I", "-U", "-W", "-w", "-cl-", "-cl-std=", "-o", "x", *" =,@'\"\\\n\0é"]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_any_text_is_refused_or_gives_only_harmless_flags(text):
    try:
        flags = for_compiling(text).flags
    except compiler.InvalidOptions:
        return
    for flag in flags:
        assert flag.startswith(("-D", "-U")) or (flag[:2] in ("-W", "-w") and "," not in flag)
        assert "\0" not in flag


@given(st.lists(st.text(' ab/.-=$é"', min_size=2)))
def test_folders_survive_a_shells_quoting(folders):
    assert for_compiling(" ".join(f"-I {shlex.quote(f)}" for f in folders)).folders == folders


def test_definitions_and_predefined_macros():
    text = """
    #if defined __IMAGE_SUPPORT__ || defined __CUDA_ARCH__ || !defined cl_khr_fp64
    #error
    #endif
    kernel void k(global int *out) {
      out[0] = __OPENCL_VERSION__, out[1] = __OPENCL_C_VERSION__, out[2] = __ENDIAN_LITTLE__;
      out[3] = __FAST_RELAXED_MATH__, out[4] = sizeof(1.0), out[5] = ADD(ONE, C), out[6] = __LINE__;
    }"""
    options = "-cl-std=CL1.1 -cl-fast-relaxed-math -cl-single-precision-constant -D ONE -DC='a' "
    binary = build(text, options + '-D"ADD(a, b)=a + b"')
    assert results(binary, 7) == [120, 110, 1, 1, 4, 98, 7]


def test_a_later_standard_gets_1_2_and_a_warning():
    binary = build(
        "kernel void k(global int *out) { *out = __OPENCL_C_VERSION__; }", "-cl-std=CL2.0"
    )
    assert results(binary) == [120]
    assert "CL2.0" in binary.log
    with pytest.raises(compiler.BuildFailure, match=r"(?s)CL2\.0.*work_group_reduce_add"):
        build("kernel void k(global int *p) { *p = work_group_reduce_add(1); }", "-cl-std=CL2.0")


def test_warnings_can_be_silenced_or_made_errors():
    text = "kernel void k(global int *out) {\n  *out == 1;\n}"
    assert "k.cl:2:8: warning" in build(text).log
    assert build(text, "-w").log == ""
    with pytest.raises(compiler.BuildFailure, match=r"^k\.cl:2:8: error"):
        build(text, "-Werror")


def test_arithmetic_is_fused_within_an_expression_and_beyond_when_allowed():
    text = (
        "kernel void k(global float *p) { p[0] += p[1] * p[2]; float t = p[3] * p[4]; p[5] += t; }"
    )
    assert len(instructions(build(text), "fma")) == 1
    assert len(instructions(build(text, "-cl-mad-enable"), "fma")) == 2


def test_denormals_are_kept_unless_asked():
    text = "kernel void k(global float *p) { *p = (*p + FLT_MIN) * 0.5f; }"
    assert results(build(text), dtype=np.float32) == [2.0**-127]
    assert results(build(text, "-cl-denorms-are-zero"), dtype=np.float32) == [0]


def test_without_optimisation_a_loop_stays():
    text = """inline int twice(int x) { return 2 * x; }
    kernel void set(global int *p) { for (int i = 0; i < 3; i++) *p += twice(7); }
    kernel void k(global int *p) { set(p); }"""
    binary = compiler.link([compile_object(text, "-cl-opt-disable")], "", SM_80)
    assert results(binary) == [42]
    assert instructions(binary, "bra")
    assert not instructions(build(text), "bra")
