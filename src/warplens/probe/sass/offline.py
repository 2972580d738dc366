"""Puts probes in all the kernels of a cubin at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from warplens import sass
from warplens.collector import collector_paused
from warplens.probe.core import Probe
from warplens.probe.sass.inspection import Kernel
from warplens.probe.sass.rewrite import Planner
from warplens.sass import hazards
from warplens.sass.checker import Fault
from warplens.sass.rewriter import Rewriter
from warplens.sass.stops import Plan
from warplens.trace import demangle

Say = Callable[[str], None]


def instrument_all(
    kernels: Sequence[Kernel],
    routines: Mapping[int, sass.Routine],
    probes: Sequence[Probe],
    say: Say,
    progress: Say,
) -> bytes:
    """A kernel that cannot be rewritten stays as it is, unless that is so of all.

    So does a function that several may call, since its probes would count on the registers, stack
    and convergence barriers of one.
    """
    cubin, planner, plans = kernels[0].cubin, Planner(probes), dict[Kernel, Plan]()
    shared = hazards.shared(cubin, routines)

    def leave(kernel: Kernel, cause: object) -> None:
        say(f"{kernel.name} is not profiled, and stays as it is: {cause}.")
        plans.pop(kernel, None)

    rewriter = Rewriter(cubin, shared)
    for number, kernel in enumerate(kernels, 1):
        progress(f"building the probes of kernel {number} of {len(kernels)}")
        try:
            rewriter.check(kernel.routines)
            _, plans[kernel] = planner.plan(kernel)
        except sass.Unsafe as refusal:
            leave(kernel, refusal)
    if plans and not any(plan.patches for plan in plans.values()):
        return cubin.to_bytes()

    by_name = {kernel.mangled: kernel for kernel in kernels}
    bodies = planner.bodies(kernels[0]) if plans else None
    while plans and bodies:  # again without the kernels that the checker rejects
        rewriter, count = Rewriter(cubin, shared), len(plans)
        with collector_paused():
            for number, (kernel, plan) in enumerate(list(plans.items()), 1):
                progress(f"rewriting kernel {number} of {count}")
                try:
                    if plan.patches:
                        rewriter.rewrite(kernel.routines, plan, bodies)
                except sass.Unsafe as refusal:
                    leave(kernel, refusal)
            faults = _checked(rewriter, linked := rewriter.linked(), progress)
        if plans and not faults:
            for index in sorted(shared & {n for plan in plans.values() for n, _ in plan.patches}):
                name = demangle(routines[index].symbol.name)
                say(f"{name} stays as it is, since more than one kernel may call it.")
            return linked.to_bytes()
        for fault in faults:
            if by_name[fault.kernel] not in plans:
                raise sass.Unsafe(str(fault))
            leave(by_name[fault.kernel], fault)
    raise sass.Unsafe("none of its kernels can take the probes")


def _checked(rewriter: Rewriter, linked: sass.Cubin, progress: Say) -> list[Fault]:
    """Most of it is a wait for nvdisasm, so it runs aside."""
    pool = ThreadPoolExecutor(1)
    faults = pool.submit(rewriter.faults, linked)
    pool.shutdown(wait=False)
    while not wait([faults], timeout=1).done:
        progress("checking the rewritten code")
    return faults.result()
