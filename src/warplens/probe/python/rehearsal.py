"""Builds each hook into a sample kernel, so that its mistakes show before the program starts."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from warplens import ptx
from warplens.probe import core
from warplens.probe.core.layout import Layout
from warplens.probe.core.site import Place
from warplens.probe.python.hooks import PythonHook
from warplens.probe.python.mistakes import Failure, Unfit

_SAMPLE = """
.version 8.0
.target sm_80
.address_size 64
.file 1 "sample.cu"
.func (.param .b32 y) helper(.param .b32 x) {
    .reg .b32 %r1;
    .loc 1 1 1
    ld.param.u32 %r1, [x];
    st.param.u32 [y], %r1;
    ret;
}
.entry sample(.param .u64 data) {
    .reg .pred %p1; .reg .b32 %r<3>; .reg .b64 %rd1; .reg .f32 %f1; .reg .f64 %fd1;
    .loc 1 2 1
    ld.param.u64 %rd1, [data];
    mov.u32 %r1, %tid.x;
    ld.global.u32 %r2, [%rd1];
    setp.lt.u32 %p1, %r1, %r2;
    @%p1 bra END;
    @%p1 ld.global.f32 %f1, [%rd1+4];
    ld.shared.u32 %r2, [%r1];
    ld.local.u32 %r2, [%rd1];
    ld.const.u32 %r2, [%rd1];
    ld.u32 %r2, [%rd1];
    add.s32 %r1, %r1, %r2; sub.s32 %r1, %r1, %r2; mul.lo.s32 %r1, %r1, 3; div.s32 %r1, %r1, 3;
    mad.lo.s32 %r1, %r1, %r2, 1; and.b32 %r1, %r1, 7; shl.b32 %r1, %r1, 2;
    add.f32 %f1, %f1, %f1; mul.f32 %f1, %f1, %f1; fma.rn.f32 %f1, %f1, %f1, %f1;
    cvt.f64.f32 %fd1, %f1; add.f64 %fd1, %fd1, %fd1;
    st.shared.u32 [%r1], %r2;
    bar.sync 0;
    shfl.sync.idx.b32 %r2, %r2, 0, 31, -1;
    cp.async.ca.shared.global [%r1], [%rd1], 4;
    membar.gl;
    atom.global.add.u32 %r2, [%rd1], 1;
    atom.shared.add.u32 %r2, [%r1], 1;
    call (%r2), helper, (%r1);
    st.local.u32 [%rd1], %r2;
    st.u32 [%rd1], %r2;
    @%p1 st.global.u32 [%rd1], %r2;
END:
    ret;
}
"""


@functools.cache
def _kernel() -> core.Kernel:
    return core.Kernel(ptx.Module(_SAMPLE), "sample")


def sample_site() -> core.Site:
    """At a guarded load."""
    kernel = _kernel()
    load = next(each for each in kernel.instructions if each.is_guarded and each.name == "ld")
    code = core.Code(ptx.Function("scratch", True, ptx.Signature((), ())))
    return core.Site(code, Layout(kernel.module), kernel, core.Where.BEFORE, load, Place())


def rehearse(hooks: Sequence[PythonHook]) -> None:
    """Raises `Failure` only for what would be wrong in the user's program too."""
    for hook in hooks:
        outcomes = _outcomes(hook)
        failures = [(site, failure) for site, failure in outcomes if failure]
        for site, failure in failures:
            if _is_certain(site, failure.error):
                raise failure
        misfits = [pair for pair in failures if _is_misfit(*pair)]
        if hook.selection.is_for_any_program and 2 * len(misfits) > len(outcomes):
            site, failure = misfits[0]
            raise failure.report(f" (at an instruction such as `{site.instruction.text}`)")


def _is_certain(site: core.Site, error: Exception) -> bool:
    if _may_be_the_samples_float(site, error):
        return False
    if isinstance(error, core.Mistake):
        return not isinstance(error, Unfit)
    # Python's own can come of a None, where the probe looks up what only its own program has.
    return isinstance(error, TypeError | AttributeError | NameError) and "None" not in str(error)


def _may_be_the_samples_float(site: core.Site, error: Exception) -> bool:
    return "float" in site.instruction.classes and "float" in str(error)


def _is_misfit(site: core.Site, failure: Failure) -> bool:
    error = failure.error
    return isinstance(error, Unfit | IndexError | ZeroDivisionError) or (
        "unpack" in str(error) or _may_be_the_samples_float(site, error)
    )


def _outcomes(hook: PythonHook) -> list[tuple[core.Site, Failure | None]]:
    outcomes: list[tuple[core.Site, Failure | None]] = []

    def build(site: core.Site) -> None:
        try:
            hook.evaluate(site)
        except Failure as failure:
            outcomes.append((site, failure))
        else:
            outcomes.append((site, None))

    trial = core.Hook(hook.where, build, hook.selection.has_form)
    core.instrument([_kernel()], [core.Probe("rehearsal", "", hooks=[trial])])
    return outcomes
