"""Findings, and the state of the source view that shows the evidence for each."""

import operator
from collections import Counter
from typing import Any

from warplens.analysis import checking, summary
from warplens.trace.reader import Reader, Row
from warplens.view.findings import price
from warplens.view.web.scene import kept
from warplens.view.web.source import examples, formulas
from warplens.view.web.source.code import Kernel, Scope, code_of, kernel_of_launch, kernels

_AFRESH = dict.fromkeys(["launch", "file", "line", "pc", "space", "from", "to"])
_SPACES = {"uncoalesced": "global", "bank_conflict": "shared"}
_place = operator.itemgetter("kernel", "file", "line")
_PRESETS = {
    "uncoalesced": formulas.SECTORS_PER_REQUEST,
    "bank_conflict": formulas.WAVEFRONTS_PER_REQUEST,
    "divergence": formulas.Spec("idle_lanes"),
    "local_memory": formulas.Spec("local_bytes"),
}
# `ranked` goes by name, which kernels of other code may share, as Triton's and tinygrad's do.
_OF_CODE = """
    SELECT DISTINCT kind, file, line FROM main.findings
    WHERE launch IN (SELECT launch FROM stored.launches WHERE kernel_id IN $1)
    UNION SELECT kind, file, line FROM stored.findings
    WHERE launch IN (SELECT launch FROM stored.launches WHERE kernel_id IN $1)"""


@kept
def ranked(reader: Reader) -> list[Row]:
    """Of all launches, as `summary.findings` has them, with `price` in words."""
    return [
        row | {"price": None if row["cycles"] is None else price(row)}
        for row in summary.findings(reader)
    ]


@kept
def of_kernel(reader: Reader, kernel: Kernel, launch: int | None) -> list[Row]:
    found = [row for row in ranked(reader) if row["kernel"] == kernel.kernel]
    if found and sum(other.kernel == kernel.kernel for other in kernels(reader)) > 1:
        own = {_key(row) for row in reader.rows(_OF_CODE, [list(kernel.ids)])}
        found = [row for row in found if _key(row) in own]
    if not found or launch is None or kernel.launches == 1:
        return found
    rows = reader.rows(
        """SELECT findings.*, cycles / greatest(1, whole) AS share_of_cycles,
            coalesce(estimated, false) AS estimated, (
                SELECT min(pc) FROM stored.findings fault
                WHERE fault.launch = findings.launch AND fault.message = findings.message) AS pc,
            NULL AS other_pc, false AS is_defect, count AS occurrences
        FROM main.findings
        LEFT JOIN (SELECT launch, cycles AS whole, estimated FROM stored.timings) USING (launch)
        WHERE launch = $1
            AND message NOT IN (SELECT message FROM internal.defects)
        ORDER BY cost IS NOT NULL, cycles DESC, cost DESC""",
        [launch],
    )
    for row in rows:
        parts = row["message"].partition(". ") if row["cost"] else (row["message"], "", None)
        row["headline"], _, row["advice"] = parts
        row["price"] = None if row["cycles"] is None else price(row)
    defects = [row | {"price": None} for row in checking.defects(reader, launch=launch)]
    return sorted(rows + defects, key=lambda row: row["cost"] is not None)


def lines_of(finding: Row) -> list[tuple[str, int]]:
    return [(each["file"] or "", each["line"]) for each in checking.places(finding)]


def _key(finding: Row) -> tuple[object, ...]:
    return finding["kind"], finding["file"], finding["line"]


def kernel_state(kernel: Kernel) -> dict[str, Any]:
    """Shows a kernel, and clears what belongs to another."""
    state = {"view": "source", "kernel": kernel.name} | _AFRESH
    return state | {"launch": kernel.first_launch} if kernel.is_variant else state


def evidence(reader: Reader, finding: Row) -> dict[str, Any] | None:
    """None if the trace has no code for it, as for a kernel that could not run."""
    launch = finding["first_launch"]
    kernel = None if launch is None else kernel_of_launch(reader, launch)
    if kernel is None:
        return None
    state = kernel_state(kernel) | _PRESETS.get(finding["kind"], formulas.USUAL).state()
    place = {"file": finding["file"] or None, "line": finding["line"]} if finding["line"] else {}
    return state | place | culprit(reader, kernel, finding)


@kept
def _traceable(reader: Reader) -> Counter[object]:
    """How many findings of each line can be traced to an instruction."""
    rows = ranked(reader)
    return Counter(_place(row) for row in rows if row["kind"] in _SPACES or row["pc"] is not None)


def culprit(reader: Reader, kernel: Kernel, finding: Row) -> Row:
    """The instruction that a finding is about, where its line does not tell."""
    if finding["pc"] is not None:
        return {"pc": finding["pc"]}
    rivals = _traceable(reader)[_place(finding)]
    if finding["kind"] not in _SPACES or (finding["line"] and rivals < 2):
        return {}
    code = code_of(reader, kernel.ids[0])
    place = (finding["file"] or "", finding["line"]) if finding["line"] else None
    accesses = examples.accesses(reader, Scope(kernel.ids), code.filed.get(place, ()))
    own = (access for access in accesses if access.space == _SPACES[finding["kind"]])
    return next(({"pc": access.pc, "space": access.space} for access in own), {})
