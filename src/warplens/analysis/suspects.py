"""Performance findings with the instructions behind them, so that they can be priced."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator

from warplens.analysis.findings import in_slices
from warplens.trace.reader import Reader, Row

_WASTE = """
    SELECT kernel_id, first_launch AS launch, launches, kind, file, line, pattern, cost, issued
    FROM internal.waste WHERE pattern <> 'spills' ORDER BY ALL"""

# An access that is absorbed into a wider one has no merged counts, but may be replayed alone.
_CULPRITS = """
    SELECT kernel_id, kind, file, line, pc
    FROM internal.sites JOIN (
        SELECT DISTINCT kernel_id, access, unnest([
            if(global_sectors > ideal_sectors OR merged_sectors > merged_ideal_sectors,
                'uncoalesced', NULL),
            if(shared_wavefronts > ideal_wavefronts OR merged_wavefronts > merged_ideal_wavefronts,
                'bank_conflict', NULL),
            if(local_requests > 0, 'local_memory', NULL)
        ]) AS kind
        FROM stored.accesses
    ) USING (kernel_id, access)
    WHERE kind IS NOT NULL ORDER BY pc"""


def suspects(reader: Reader) -> Iterator[Row]:
    """One for all launches that count alike. Spills are left out, as no stream has them."""
    with contextlib.closing(in_slices(reader)) as slices:
        found = [row for _ in slices for row in reader.rows(_WASTE)]
    pcs = defaultdict(list)
    for row in reader.rows(_CULPRITS) if found else ():
        pcs[_remedy(row)].append(row["pc"])
    costs: Counter[object] = Counter()
    for row in found:
        costs[row["launch"], _remedy(row)] += row["cost"]
    for row in found:
        remedy = _remedy(row)
        del row["kernel_id"]
        yield row | {"pcs": tuple(pcs[remedy]), "part": row["cost"] / costs[row["launch"], remedy]}


def _remedy(row: Row) -> object:
    """An array leaves local memory for all lines or none. Loads would miss without its stores."""
    place = None if row["kind"] == "local_memory" else (row["file"], row["line"])
    return row["kernel_id"], row["kind"], place
