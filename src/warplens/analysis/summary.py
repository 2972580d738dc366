"""A trace's kernels and findings, with all launches of a kernel taken together."""

import re

from warplens.analysis import checking, modelled
from warplens.analysis.findings import HEADLINE, in_slices
from warplens.analysis.sources import Sources
from warplens.trace.names import short_names
from warplens.trace.reader import Reader, Row
from warplens.trace.views import sums

_MOST_NAMED = 8
_UNTIMED = {"measured_ns": None, "timed": 0, "timed_with_probes": 0}
_NO_DEFECT = {
    **dict.fromkeys(["other_file", "other_line", "other_pc", "other_source"]),
    "is_defect": False,
}


def kernels(reader: Reader) -> list[Row]:
    """Each kernel's launches and counters, the busiest first. `name` is its short name."""
    rows = reader.rows(f"""
        SELECT kernel, sum(launches)::BIGINT AS launches, min(first_launch) AS first_launch,
            sum(profiled)::BIGINT AS profiled,
            sum(failed)::BIGINT AS failed, sum(judged)::BIGINT AS judged,
            sum(checked)::BIGINT AS checked,
            any_value(file) AS file, any_value(line) AS line, any_value(level) AS level,
            bool_or(library) AS library, bool_or(debug) AS debug, max(language) AS language,
            sum(cycles)::BIGINT AS cycles,
            {sums()}
        FROM (
            SELECT kernel_id, count(*) AS launches, min(launch) AS first_launch,
                count(profile) AS profiled, count(*) FILTER (status <> 'ok') AS failed,
                count(profile) FILTER (status = 'ok') AS judged, sum(cycles) AS cycles,
                count(*) FILTER (checked AND status = 'ok') AS checked
            FROM stored.launches GROUP BY ALL
        )
        JOIN stored.kernels USING (kernel_id)
        LEFT JOIN internal.kernel_totals USING (kernel_id)
        GROUP BY kernel
        ORDER BY warp_instructions DESC NULLS LAST, first_launch""")
    names = short_names([row["kernel"] for row in reader.rows("SELECT kernel FROM stored.kernels")])
    models = modelled.kernels(reader, {row["kernel"]: row for row in rows})
    times, excused = _times(reader), _excused(reader)
    for row in rows:
        row["excused"] = excused.get(row["kernel"], 0)
        row |= times.get(row["kernel"], _UNTIMED)
        row["name"], row["model"] = names[row["kernel"]], models.get(row["kernel"])
        row["cycles"] = row["model"]["cycles"] if row["model"] else row["cycles"]
    if not reader.count("profiles"):
        rows.sort(key=lambda row: -(row["measured_ns"] or 0))
    return sorted(rows, key=lambda row: -(row["cycles"] or 0))


def matching(kernels: list[Row], pattern: re.Pattern[str]) -> list[Row]:
    return [row for row in kernels if pattern.search(row["name"]) or pattern.search(row["kernel"])]


def why_none_match(kernels: list[Row], pattern: str) -> str:
    import difflib

    names = [row["name"] for row in kernels]
    if close := difflib.get_close_matches(pattern, names, 1):
        advice = f"Did you mean {close[0]}?"
    else:
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        advice = f"The trace has {', '.join(names[:_MOST_NAMED]) or 'none'}{more}."
    return f"--kernels {pattern} matches no kernel's name. {advice}"


def _times(reader: Reader) -> dict[str, Row]:
    """Of a run on a GPU: how long the `timed` launches took, and how many of them had probes."""
    if not reader.manifest.gpu:
        return {}
    rows = reader.rows("""
        SELECT kernel, sum(duration_ns)::BIGINT AS measured_ns, count(*) AS timed,
            count(*) FILTER (probed) AS timed_with_probes
        FROM stored.launches JOIN stored.kernels USING (kernel_id)
        LEFT JOIN stored.gpu_launches USING (launch)
        WHERE duration_ns IS NOT NULL GROUP BY ALL""")
    return {row.pop("kernel"): row for row in rows}


def _excused(reader: Reader) -> dict[str, int]:
    """Of a run on a GPU: how many launches have no counters, for a reason that a finding gives."""
    if not reader.manifest.gpu:
        return {}
    rows = reader.rows("""
        SELECT kernel, count(*) AS launches
        FROM stored.launches JOIN stored.kernels USING (kernel_id)
        SEMI JOIN (FROM stored.findings WHERE kind = 'not_profiled') USING (launch)
        WHERE profile IS NULL AND status = 'ok' GROUP BY ALL""")
    return {row["kernel"]: row["launches"] for row in rows}


def findings(reader: Reader) -> list[Row]:
    """One for each kind, kernel and line: errors, warnings, then waste by cost, the user's first.

    Waste that has a price in cycles is ranked by that.
    """
    sources, prices = Sources(reader), modelled.prices(reader)
    waste: list[Row] = [
        row
        | {"source": sources.line(row["file"], row["line"]), "severity": "note"}
        | _NO_DEFECT
        | prices.get((row["kind"], row["kernel"], row["file"], row["line"]), modelled.UNPRICED)
        for row in _waste(reader)
    ]
    return failures(reader) + sorted(waste, key=lambda r: (r["library"], -(r["cycles"] or 0)))


def failures(reader: Reader) -> list[Row]:
    """The findings that are not waste: faults, then what checking found."""
    sources = Sources(reader)
    faults = [
        row
        | {"source": sources.line(row["file"], row["line"]), "severity": _severity(reader, row)}
        | _NO_DEFECT
        for row in _faults(reader)
    ]
    faults.sort(key=lambda row: row["severity"] != "error")
    return [row | modelled.UNPRICED for row in faults + checking.defects(reader)]


def _severity(reader: Reader, fault: Row) -> str:
    """A GPU runs a kernel that cannot be profiled all the same. A probe's mistake has a file."""
    is_excuse = fault["kind"] == "not_profiled" and fault["kernel"] and not fault["file"]
    return "warning" if reader.manifest.gpu and is_excuse else "error"


def _faults(reader: Reader) -> list[Row]:
    if not reader.count("findings") + reader.count("unreplayed"):
        return []
    return reader.rows("""
        SELECT kind, kernel, file, line, first(pc ORDER BY launch, pc) AS pc,
            first(message ORDER BY launch, pc) AS headline,
            NULL AS advice, NULL AS cost, count(DISTINCT launch) AS launches,
            min(launch) AS first_launch, sum(occurrences)::BIGINT AS occurrences, false AS library
        FROM internal.faults
        GROUP BY kind, kernel, file, line, if(kernel IS NULL, message, '')
        ORDER BY first_launch, file, line, kind, headline""")


def _waste(reader: Reader) -> list[Row]:
    if not reader.count("profiles"):
        return []
    waste = """
        SELECT waste.*, kernel, language, coalesce(files.library, kernels.library) AS library
        FROM internal.waste JOIN stored.kernels USING (kernel_id)
        LEFT JOIN (SELECT DISTINCT file, library FROM stored.code) files
            ON files.file = waste.file"""
    statement = "CREATE OR REPLACE TEMP TABLE slices AS"
    for _ in in_slices(reader):
        reader.rows(f"{statement} {_merged(waste, 'launches')}")
        statement = "INSERT INTO slices"
    return reader.rows(f"""
        SELECT kind, kernel, file, line, NULL AS pc, {HEADLINE} AS headline, advice, cost,
            launches, first_launch, NULL AS occurrences, library
        FROM ({_merged("FROM slices", "1")})
        ORDER BY library, cost DESC, first_launch, file, line, kind""")


def _merged(rows: str, times: str) -> str:
    """One row for each kind, kernel and line, explained by its costliest instance."""
    return f"""
        SELECT kind, kernel, file, line, bool_and(library) AS library,
            max(language) AS language,
            arg_max(pattern, (cost, advice)) AS pattern, arg_max(advice, (cost, advice)) AS advice,
            {sums(("actual", "ideal", "cost", "issued"), times)},
            sum(launches)::BIGINT AS launches, min(first_launch) AS first_launch
        FROM ({rows}) GROUP BY kind, kernel, file, line"""
