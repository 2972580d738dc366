"""The file and the line that each instruction is charged to."""

import pytest

from tests.opencl.compiling import (
    SM_80,
    build,
    compile_object,
    instructions,
    lines,
    places,
    results,
)
from warplens.host.opencl import compiler

STORE = "// Stores a number.\nkernel void k(global int *out) {\n  *out = 7;\n}\n"


def the_store(binary):
    ((file, line),) = places(binary, "st.global")
    return file, line


def test_inlined_code_has_its_chain_and_built_ins_their_callers_line():
    binary = build("""float inner(global float *p) {
      return *p;
    }
    float outer(global float *p) { return inner(p + 1); }
    kernel void k(global float *p, global int *n) {
      float x = outer(p);
      x = tan(x);
      atomic_inc(n);
      vstore2((float2)x, 0, p);
    }""")
    first = instructions(binary, "ld.global")[0]
    assert [position.line for position in first.positions] == [2, 4, 6]
    assert lines(binary, ("fma", "div")) == {7}
    assert lines(binary, "atom") == {8}
    assert lines(binary, "st.global") == {9}


def test_accesses_keep_their_lines_when_they_are_moved_or_merged():
    binary = build("""kernel void k(global float *restrict sums, constant float *scale,
                  global const float *restrict in, local int *flags, int n) {
      int id = get_global_id(0);
      for (int i = 0; i < n; i++) {
        float factor = scale[id];
        float term = in[i] * factor;
        sums[id] += term;
      }
      if (id & 1)
        flags[id] = n / id;
      else
        flags[id] = n * id;
    }""")
    assert lines(binary, "ld.const") == {5}
    assert lines(binary, "ld.global") == {6, 7}
    assert lines(binary, "st.global") == {7}
    assert lines(binary, "st.shared") <= {10, 12}
    assert all(each.positions[0].line for each in instructions(binary))


def test_code_that_the_back_end_puts_before_a_loop_has_the_loops_line():
    binary = build("""#line 1000
    kernel void k(global int *in, global int *out, int start, int end) {
      if (*in == 0) return;
      for (int i = start; i < end; i++) out[i] = in[i] + 1;
    }""")
    assert lines(binary, "") == {1000, 1001, 1002, 1003}


def test_a_string_is_named_after_its_only_kernel():
    text = """// kernel void old();
    __kernel __attribute__((vec_type_hint(int))) void
    fill (global int *p) { *p = 1; }"""
    file, line = the_store(build(text))
    assert (file.name, line, file.read_text().rstrip()) == ("fill.cl", 3, text)
    assert build(text + STORE).name == "program.cl"


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("work/kernels.cl", None),
        ('work/src/a "b\\ é/kernels.cl', None),
        ("app/kernels.cl", "app/main"),
        ("app/src/kernels.cl", "app/build/main"),
        ("far/kernels", "far/kernels"),
    ],
)
def test_a_file_that_holds_the_text_names_it(tmp_path, path, hint):
    for name in filter(None, ["work/other.cl", hint, path]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(STORE if name == path else STORE.replace("7", "8"))
    hints = ["-n", "x" * 5000, *([f"../{hint}"] if hint else [])]
    assert the_store(build(STORE, folder=tmp_path / "work", hints=hints)) == (tmp_path / path, 3)


def test_files_are_found_among_other_text(tmp_path):
    (tmp_path / "get.h").write_text(get := "int get(global int *p) {\n  return p[N];\n}\n")
    (tmp_path / "k.cl").write_text(k := "kernel void k(global int *p) {\n  *p = get(p);\n}\n")
    more = "kernel void more(global int *p) { atomic_inc(p); }"
    binary = build(f"#define N 1\n{get}{k}\n{more}", folder=tmp_path)
    assert places(binary, "ld.global") == {(tmp_path / "get.h", 2)}
    assert the_store(binary) == (tmp_path / "k.cl", 2)
    ((file, line),) = places(binary, "atom")
    assert file.read_text().splitlines()[line - 1] == more
    with pytest.raises(compiler.BuildFailure, match=f"^{tmp_path}/get.h:2:12: error"):
        build(get + k, folder=tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        STORE.replace("\n", "\r\n").encode("utf-8-sig"),
        STORE.replace("\n", "\r").encode(),
        STORE.replace("number", "numéro").encode("latin-1"),
    ],
)
def test_however_the_file_was_saved(tmp_path, saved):
    (tmp_path / "saved.cl").write_bytes(saved)
    binary = build(saved + b"\0\0", folder=tmp_path)
    assert (the_store(binary), binary.log, results(binary)) == ((tmp_path / "saved.cl", 3), "", [7])


def test_headers_and_line_directives(tmp_path):
    (tmp_path / "my include").mkdir()
    (tmp_path / "my include/get.h").write_text("\nint get(global int *p) { return p[1]; }")
    text = """#include <get.h>
    #include "../add.h"
    #line 40 "template.cl"
    kernel void k(global int *p) { *p = get(p); add(p); }"""
    headers = {"../add.h": b"void add(global int *p) { atomic_inc(p); }"}
    made = compile_object(text, '-I "my include"', folder=tmp_path, headers=headers)
    binary = compiler.link([made], "", SM_80)
    assert places(binary, "ld.global") == {(tmp_path / "my include/get.h", 2)}
    assert the_store(binary) == (tmp_path / "template.cl", 40)
    ((file, line),) = places(binary, "atom")
    assert (file.name, line, file.read_bytes().rstrip()) == ("add.h", 1, headers["../add.h"])


def test_a_binary_outlives_its_file_and_the_cache(tmp_path, monkeypatch):
    (original := tmp_path / "kernels.cl").write_text(STORE)
    data = compiler.encode(build(STORE, folder=tmp_path))
    assert the_store(compiler.decode(data)) == (original, 3)
    original.write_text("// Edited since.\n" + STORE)
    for cache in tmp_path / "new cache", original / "cannot be made":
        monkeypatch.setenv("WARPLENS_CACHE", str(cache))
        file, line = the_store(compiler.decode(data))
        assert (file.name, line, file.read_text()) == ("kernels.cl", 3, STORE)
