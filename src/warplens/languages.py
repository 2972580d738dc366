"""The words in which a kernel's author is told about it.

Counters, columns and kinds of finding have the GPU's names, whatever the language.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple


class Language(NamedTuple):
    name: str
    thread: str
    block: str
    shared: str
    """The memory that a block's threads share."""
    local: str
    """The memory that each thread has to itself."""
    index_x: str
    """The index that runs along a warp."""
    block_x: str
    """A block's extent along that index."""
    whole: str
    """How to move `{}` bytes in one access."""

    # Remedies that one language offers and another does not.
    pitched_rows: str
    combine_values: str
    reduction: str
    pass_in_place: str
    allow_registers: str
    limit_registers: str
    give_shared: str
    deepen_stack: str
    barrier_rule: str
    same_barrier: str
    barrier: str
    warp_barrier: str
    fence: str


CUDA = Language(
    "cuda",
    thread="thread",
    block="block",
    shared="shared",
    local="local",
    index_x="threadIdx.x",
    block_x="blockDim.x",
    whole="as a vector or with alignas({})",
    pitched_rows=" (cudaMallocPitch does)",
    combine_values="Combine the warp's values first (__reduce_add_sync or shuffles)",
    reduction="a warp or block reduction",
    pass_in_place="Leave it unchanged and declare it const __grid_constant__, or pass a pointer.",
    allow_registers="loosen __launch_bounds__ or -maxrregcount",
    limit_registers="set a limit with __launch_bounds__",
    give_shared="Give its size as the third argument of <<<...>>>",
    deepen_stack="Recurse less deeply, or raise cudaLimitStackSize",
    barrier_rule="Every thread that a barrier or a member mask counts on must come to it",
    same_barrier="Every thread of a block that has not returned must come to the same barrier",
    barrier="__syncthreads()",
    warp_barrier="__syncwarp()",
    fence="__threadfence()",
)

OPENCL = Language(
    "opencl",
    thread="work-item",
    block="work-group",
    shared="local",
    local="private",
    index_x="get_global_id(0)",
    block_x="get_local_size(0)",
    whole="through a pointer to a vector type (vloadn and vstoren cannot assume alignment) or "
    "with __attribute__((aligned({})))",
    pitched_rows="",
    combine_values="Combine values in private memory first",
    reduction="a reduction in local memory",
    pass_in_place="Leave it unchanged and index it by constants, or pass a constant buffer.",
    allow_registers="ask for smaller work-groups with reqd_work_group_size",
    limit_registers="state the work-group's size with reqd_work_group_size",
    give_shared="Give a local argument its size with clSetKernelArg",
    deepen_stack="OpenCL C allows no recursion, so use a loop",
    barrier_rule="Every work-item of a work-group must come to the same barrier",
    same_barrier="Every work-item of a work-group must come to the same barrier",
    barrier="a barrier()",
    warp_barrier="a barrier()",
    fence="mem_fence(CLK_GLOBAL_MEM_FENCE)",
)


def of_target(options: Collection[str]) -> Language:
    """By the words of a module's `.target`. Only OpenCL keeps samplers apart from textures."""
    return OPENCL if "texmode_independent" in options else CUDA


def named(name: str | None) -> Language:
    """By the `language` of a trace's kernel, which older and imported traces lack."""
    return OPENCL if name == OPENCL.name else CUDA


def in_sql(text: Callable[[Language], str]) -> str:
    """An expression for some text, in a query that has the column `language`."""
    opencl, cuda = (text(each).replace("'", "''") for each in (OPENCL, CUDA))
    return f"if(language = '{OPENCL.name}', '{opencl}', '{cuda}')"
