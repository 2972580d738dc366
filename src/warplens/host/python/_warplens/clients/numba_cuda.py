"""numba-cuda. What it compiles and links goes through the adapter of cuda.bindings."""

from __future__ import annotations

import ast
import contextlib
import os
import tokenize
from typing import Any

from . import sources
from .adapting import Function, kernel_cache, replaces, report

_FAIL_IF_UNEQUAL, _WARN_IF_UNEQUAL = 1, 2  # what LLVM does with a flag of two modules
_SIMULATED = (
    "NUMBA_ENABLE_CUDASIM is set, so Numba runs kernels as Python, and nothing is profiled. "
    "Unset it: warplens needs no GPU."
)


def prepare() -> None:
    if os.environ.get("NUMBA_ENABLE_CUDASIM", "0") not in ("", "0"):
        report("notice", _SIMULATED)


def adapt_dispatcher(dispatcher: Any) -> None:
    from numba.cuda import lowering

    _locate_definitions(lowering)
    _locate_inlined_code(lowering)

    @replaces(dispatcher, "compile_cuda")
    def compile_cuda(original: Function, *arguments: Any, **options: Any) -> Any:
        options["lineinfo"] = options.get("lineinfo") or not options.get("debug")
        return original(*arguments, **options)


def adapt_debuginfo(debuginfo: Any) -> None:
    _leave_out_variables(debuginfo.CUDADIBuilder)
    _make_linkable(debuginfo)


def _leave_out_variables(builder_class: Any) -> None:
    """Lines need no types, and Numba fails to describe some that it can compile."""

    def is_for_lines(builder: Any) -> bool:
        return bool(builder.emission_kind == "DebugDirectivesOnly")

    for name in "mark_variable", "update_variable":

        @replaces(builder_class, name)
        def describe(original: Function, builder: Any, *arguments: Any, **options: Any) -> Any:
            return None if is_for_lines(builder) else original(builder, *arguments, **options)

    @replaces(builder_class, "_di_subroutine_type")
    def signature(original: Function, builder: Any, line: int, function: Any, types: Any) -> Any:
        return original(builder, line, function, {} if is_for_lines(builder) else types)


def _make_linkable(debuginfo: Any) -> None:
    """Numba's line info, as it stands, cannot be linked with NVRTC's."""

    @replaces(debuginfo.DIBuilder, "finalize")
    def finalize(original: Function, builder: Any) -> None:
        for function in builder.module.functions:
            _locate_calls([each for block in function.blocks for each in block.instructions])
        original(builder)

    @replaces(debuginfo.DIBuilder, "_set_module_flags")
    def set_module_flags(_: Function, builder: Any) -> None:
        """Both must mark its version alike."""
        module, number = builder.module, builder._const_int
        flags = debuginfo.cgutils.get_or_insert_named_metadata(module, "llvm.module.flags")
        for behaviour, name, version in [
            (_WARN_IF_UNEQUAL, "Dwarf Version", builder.DWARF_VERSION),
            (_FAIL_IF_UNEQUAL, "Debug Info Version", builder.DEBUG_INFO_VERSION),
        ]:
            flag = version and module.add_metadata([number(behaviour), name, number(version)])
            if flag and flag not in flags.operands:
                flags.add(flag)


def _locate_calls(instructions: list[Any]) -> None:
    """To inline code that has lines at a call that has none is an error in LLVM."""
    place = next((each.metadata["dbg"] for each in instructions if "dbg" in each.metadata), None)
    for instruction in instructions if place else ():
        place = instruction.metadata.get("dbg", place)
        if instruction.opname == "call":
            instruction.set_metadata("dbg", place)


def _locate_definitions(lowering: Any) -> None:
    """Numba looks for a `def` in the source, and warns or fails if it cannot read one there."""

    @replaces(lowering.BaseLower, "_compute_def_location")
    def locate(original: Function, lower: Any) -> Any:
        if not (lower.context.enable_debuginfo and lower.flags.dbg_directives_only):
            return original(lower)
        first = lower.func_ir.loc
        with contextlib.suppress(SyntaxError, tokenize.TokenError):
            line = lowering.get_func_def_lineno(lower.func_ir.func_id.func)
            first = first.with_lineno(line or first.line)
        return first


def _locate_inlined_code(lowering: Any) -> None:
    """Numba files code that it inlines itself under its caller's file, or even its `def`."""

    @replaces(lowering.BaseLower, "notify_loc")
    def notify_loc(original: Function, lower: Any, place: Any) -> None:
        original(lower, place)
        caller, describe = lower.func_ir.loc, lower.module.add_debug_info
        is_inlined = place.filename != caller.filename or place.line < caller.line
        if is_inlined and lower.context.enable_debuginfo and os.path.isfile(place.filename):
            folder, name = os.path.split(os.path.abspath(place.filename))
            file = describe("DIFile", {"directory": folder, "filename": name})
            block = {"scope": lower.debuginfo.subprograms[-1], "file": file, "discriminator": 0}
            location = {"line": place.line, "scope": describe("DILexicalBlockFile", block)}
            lower.builder.debug_metadata = describe("DILocation", location)


def adapt_ufuncs(deviceufunc: Any) -> None:
    """The kernel that Numba writes around a function goes at that function's first line."""

    def define(source: str, names: dict[str, Any]) -> None:
        code, tree = names["__core__"].py_func.__code__, ast.parse(source)
        line = code.co_firstlineno
        for node in ast.walk(tree):
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        exec(compile(tree, code.co_filename, "exec", dont_inherit=True), names)

    deviceufunc.exec = define


def adapt_caching(caching: Any) -> None:
    for locator in caching.CacheImpl._locator_classes:

        @replaces(locator, "get_cache_path")
        def get_cache_path(original: Function, self: Any) -> str:
            return kernel_cache("numba") + str(os.path.abspath(original(self)))


def adapt_driver(driver: Any) -> None:
    """Numba gives NVRTC no folder for a source, so its own would pass for the user's."""

    def text_of(source: str | bytes) -> str:
        return source if isinstance(source, str) else source.decode()

    @replaces(driver._Linker, "add_cu_file")
    def add_cu_file(_: Function, linker: Any, path: str) -> None:
        source = text_of(driver.cached_file_read(path, how="rb"))
        source = sources.with_lines(source, file=os.path.abspath(path))
        linker.add_cu(source, os.path.basename(path))

    @replaces(driver._Linker, "add_cu")
    def add_cu(original: Function, linker: Any, source: Any, name: str = "<cudapy-cu>") -> None:
        text = text_of(source)
        if not text.startswith("#line "):
            in_library = f"{os.path.dirname(driver.__file__)}/{name}"
            text = sources.with_lines(text, from_literals=True, file=in_library)
        original(linker, text, name)
