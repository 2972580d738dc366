"""What each probe found in each kernel, with all launches taken together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from warplens.analysis.sources import Sources
from warplens.trace.probe_views import SCALED
from warplens.trace.reader import Reader, Row

MOST_SLOTS = 16

_COMBINE: dict[str, Callable[[Iterable[int]], int]] = {"sum": sum, "max": max, "min": min}

# Launches that count alike are weighed, not expanded, so that memory stays small.
_FIGURES = f"""
    SELECT * REPLACE ({SCALED} AS value)
    FROM stored.probe_values
    JOIN internal.probe_keys USING (key)
    JOIN (
        SELECT tally, probe_id, scale, count(*) AS launches FROM internal.probe_runs GROUP BY ALL
    ) USING (tally, probe_id)"""


def _combined(times: str) -> str:
    return f"""CASE any_value(combine)
        WHEN 'max' THEN max(value) WHEN 'min' THEN min(value)
        ELSE sum(value::HUGEINT * {times}) END"""


def probes(reader: Reader) -> list[Row]:
    """In the order in which they were given, each with its kernels in order of first launch."""
    if not reader.count("probes"):
        return []
    runs = _grouped(
        reader.rows("""
            SELECT probe_id, kernel, count(*) AS launches, count(basis) AS estimated_launches
            FROM internal.probe_runs GROUP BY ALL ORDER BY min(launch)"""),
        "probe_id",
    )
    outputs = _grouped(reader.rows("FROM stored.probe_outputs ORDER BY output"), "probe_id")
    ratios = _grouped(reader.rows("FROM stored.probe_ratios ORDER BY ratio"), "probe_id")
    figures = _Figures(reader, {o["unit"] or o["kind"] for own in outputs.values() for o in own})
    found = reader.rows("SELECT * RENAME (probe AS name) FROM stored.probes ORDER BY probe_id")
    for probe in found:
        own = (probe.pop("probe_id"),)
        probe["kernels"] = runs[own]
        for run in runs[own]:
            described = {o["output"]: figures.describe(o, run["kernel"]) for o in outputs[own]}
            run["outputs"] = list(described.values())
            run["ratios"] = [
                _ratio(
                    ratio["name"], described[ratio["numerator"]], described[ratio["denominator"]]
                )
                for ratio in ratios[own]
            ]
    return found


class _Figures:
    def __init__(self, reader: Reader, kinds: set[str]) -> None:
        def rows(sql: str, is_needed: object = True) -> dict[Hashable, list[Row]]:
            return _grouped(reader.rows(sql) if is_needed else [], "output", "kernel")

        self._sources = Sources(reader)
        self._cells = rows(f"""
            SELECT output, kernel, label, if(kind = 'array', NULL, bin) AS bin,
                site IS NOT NULL AS has_site, if(line IS NULL, NULL, file) AS file, line,
                {_combined("launches")} AS value
            FROM ({_FIGURES}) GROUP BY ALL""")
        self._spreads = rows(
            f"""SELECT output, kernel, min(value) AS least, avg(value) AS mean, max(value) AS most
                FROM (
                    SELECT output, kernel, tally, unit, {_combined("1")} AS value
                    FROM stored.probe_values JOIN internal.probe_keys USING (key)
                    WHERE unit IS NOT NULL GROUP BY ALL
                ) GROUP BY ALL""",
            kinds & {"block", "warp", "thread"},
        )
        self._slots = rows(
            f"""SELECT output, kernel, count(*) AS count,
                    min([slot, value], {MOST_SLOTS}) AS first
                FROM (
                    SELECT output, kernel, bin AS slot, {_combined("launches")} AS value
                    FROM ({_FIGURES}) WHERE kind = 'array' GROUP BY ALL
                ) GROUP BY ALL""",
            "array" in kinds,
        )

    def describe(self, output: Row, kernel: str) -> Row:
        key, combine = (output["output"], kernel), _COMBINE[output["combine"]]
        cells = self._cells[key]

        def by(rows: list[Row], *names: str) -> list[Row]:
            groups = defaultdict(list)
            for row in rows:
                groups[tuple(row[name] for name in names)].append(row["value"])
            found = [
                dict(zip(names, own, strict=True), value=combine(values))
                for own, values in groups.items()
            ]
            return sorted(found, key=lambda row: (-row["value"], *(str(row[n]) for n in names)))

        nothing = 0 if output["combine"] == "sum" else None
        slots: Row = next(iter(self._slots[key]), {"count": 0, "first": []})
        binned = [cell for cell in cells if cell["bin"] is not None]
        return {name: output[name] for name in ("name", "kind", "combine", "unit")} | {
            "total": combine(cell["value"] for cell in cells) if cells else nothing,
            "labels": by([cell for cell in cells if cell["label"] is not None], "label"),
            "bins": sorted(by(binned, "bin"), key=lambda row: row["bin"]),
            "lines": [
                row | {"source": self._sources.line(row["file"], row["line"])}
                for row in by([cell for cell in cells if cell["has_site"]], "file", "line")
            ],
            "each_unit": next(iter(self._spreads[key]), None),
            "slots_used": slots["count"] if output["kind"] == "array" else None,
            "first_slots": [{"slot": slot, "value": value} for slot, value in slots["first"]],
        }


def _ratio(name: str, numerator: Row, denominator: Row) -> Row:
    def parts(kind: str, *keys: str) -> list[Row]:
        above = {tuple(row[key] for key in keys): row["value"] for row in numerator[kind]}
        return [
            row | {"value": above.get(tuple(row[key] for key in keys), 0) / row["value"]}
            for row in denominator[kind]
            if row["value"] and (above or not numerator["total"])
        ]

    return {
        "name": name,
        "numerator": numerator["name"],
        "denominator": denominator["name"],
        "value": (numerator["total"] or 0) / below if (below := denominator["total"]) else None,
        "labels": parts("labels", "label"),
        "lines": parts("lines", "file", "line"),
    }


def _grouped(rows: Iterable[Row], *keys: str) -> dict[Hashable, list[Row]]:
    grouped: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        grouped[tuple(map(row.pop, keys))].append(row)
    return grouped
