"""A PTX kernel for each form: a thread loads the sources, runs the form and stores the results."""

from .forms import REGISTER
from .inputs import bits_of

MOST_CASES = 1 << 16
HEADER = f""".version 8.3
.target sm_90
.address_size 64
.global .align 8 .b64 pairs[{MOST_CASES}];
"""
BLOCK = 128


def module(forms):
    """A module in which the kernel `form_N` runs the Nth form; it takes results, then sources."""
    return HEADER + "".join(kernel(f"form_{n}", form) for n, form in enumerate(forms))


def kernel(name, form):
    kinds = form.results + form.sources
    results, sources = range(len(form.results)), range(len(form.results), len(kinds))
    lines = [
        ".reg .b32 %case, %thread, %word, %slot;",
        f".reg .b64 %at<{len(kinds)}>;",
        ".reg .pred %idle;",
        "mov.u32 %thread, %tid.x;",
        "mov.u32 %case, %ctaid.x;",
        f"mad.lo.u32 %case, %case, {BLOCK}, %thread;",
    ]
    for n, kind in enumerate(kinds):
        lines += [
            f".reg .{register_type(kind)} %v{n};",
            f"ld.param.u64 %at{n}, [array{n}];",
            f"mad.wide.u32 %at{n}, %case, {bits_of(kind) // 8}, %at{n};",
        ]
    lines += [load(n, kinds[n]) for n in sources]
    lines += [
        f"setp.eq.b32 %idle, %v{n}, 0; @%idle bra done;" for n in sources if "members" in kinds[n]
    ]
    lines += body(form)
    lines += [store(n, kinds[n]) for n in results]
    parameters = ", ".join(f".param .u64 array{n}" for n in range(len(kinds)))
    return f".visible .entry {name}({parameters})\n{{\n" + "\n".join(lines) + "\ndone:\nret;\n}\n"


def register_type(kind):
    return "pred" if kind.startswith("pred") else f"b{bits_of(kind)}"


def load(n, kind):
    if kind.startswith("pred"):
        return f"ld.global.u8 %word, [%at{n}]; setp.ne.u32 %v{n}, %word, 0;"
    return f"ld.global.{register_type(kind)} %v{n}, [%at{n}];"


def store(n, kind):
    if kind.startswith("pred"):
        return f"selp.u32 %word, 1, 0, %v{n}; st.global.u8 [%at{n}], %word;"
    return f"st.global.{register_type(kind)} [%at{n}], %v{n};"


def body(form):
    names = [f"%v{n}" for n in range(len(form.results + form.sources))]
    carry_out = names.pop(len(form.results) - 1) if form.writes_carry else None
    unused = iter(names)
    operands = [
        REGISTER.sub(lambda _: next(unused), operand).translate(str.maketrans("[+]", "{,}"))
        for operand in form.operands
    ]
    if form.name in ("atom", "red"):
        return atomic(form, *operands)
    if form.name == "ldmatrix":
        return load_matrix(form, *operands)
    lines = [f"{form.opcode} {', '.join(operands)};"]
    if form.reads_carry:
        lines.insert(0, f"selp.u32 %word, 1, 0, {names[-1]}; add.cc.u32 %word, %word, 0xffffffff;")
    if carry_out:
        lines.append(f"addc.u32 %word, 0, 0; setp.ne.u32 {carry_out}, %word, 0;")
    return lines


SHARED_SLOT = [
    f".shared .align 16 .b8 slots[{16 * BLOCK}];",
    "mov.u32 %slot, slots;",
    "mad.lo.u32 %slot, %thread, 16, %slot;",
]


def atomic(form, new, old, *operands):
    access = (".v2" if len(form.results) == 2 else "") + "." + register_type(form.results[0])
    if ".shared" in form.opcode:
        lines, access, place = SHARED_SLOT, ".shared" + access, "[%slot]"
    else:
        lines, access, place = [], ".global" + access, "[%at0]"
    if len(form.results) == 2:  # a vector needs a slot of its own
        lines = [
            ".reg .b64 %pair;",
            "mov.u64 %pair, pairs;",
            "mad.wide.u32 %pair, %case, 8, %pair;",
        ]
        place = "[%pair]"
    returned = [old] if form.name == "atom" else []
    return [
        *lines,
        f"st{access} {place}, {old};",
        f"{form.opcode} {', '.join([*returned, place, *operands])};",
        f"ld{access} {new}, {place};",
    ]


def load_matrix(form, fragments, contents, row):
    return [
        *SHARED_SLOT,
        f"st.shared.v4.b32 [%slot], {contents};",
        "bar.sync 0;",
        f"and.b32 %word, %thread, 31; sub.u32 %word, {row}, %word;",
        "mad.lo.u32 %slot, %word, 16, %slot;",
        f"{form.opcode} {fragments}, [%slot];",
    ]
