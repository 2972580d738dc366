"""What `--check` looked at, and the defects that it found."""

from warplens.analysis.sources import Sources
from warplens.trace.reader import Reader, Row
from warplens.trace.schema import WARNINGS

SEVERITY = f"if(kind IN {WARNINGS}, 'warning', 'error')"

_COLUMNS = """launch, kind, kernel, file, line, message, severity, other_file, other_line,
    count, launches"""
VIEWS = {
    "internal.defects": f"""
        SELECT min(launch) AS launch, kind, kernel, file, line, message, {SEVERITY} AS severity,
            other_file, other_line, sum(occurrences)::BIGINT AS count, count(launch) AS launches,
            defect, pc, other_pc, suppression
        FROM stored.findings WHERE defect IS NOT NULL GROUP BY ALL""",
    "internal.open_defects": f"SELECT {_COLUMNS} FROM internal.defects WHERE suppression IS NULL",
    "suppressed": f"""
        SELECT {_COLUMNS}, entry, reason FROM internal.defects
        JOIN (SELECT suppression, entry, reason FROM stored.suppressions) USING (suppression)
        ORDER BY defect""",
}


def defects(reader: Reader, *, suppressed: bool = False, launch: int | None = None) -> list[Row]:
    """As `summary.findings` has them: one for each kind, kernel and pair of lines."""
    if not reader.count("findings"):
        return []
    rows = reader.rows(
        """SELECT kind, kernel, file, line, pc, message, NULL AS cost, launches,
            launch AS first_launch, count AS occurrences, false AS library, severity,
            other_file, other_line, other_pc, true AS is_defect, reason
        FROM internal.defects
        LEFT JOIN (SELECT suppression, reason FROM stored.suppressions) USING (suppression)
        WHERE (suppression IS NOT NULL) = $1 AND ($2::BIGINT IS NULL
            OR defect IN (SELECT defect FROM stored.findings WHERE launch = $2))
        ORDER BY severity, launch, if(launch IS NULL, defect, line), file, other_line, kind""",
        [suppressed, launch],
    )
    sources = Sources(reader)
    for row in rows:
        row["headline"], _, advice = row.pop("message").partition(". ")
        row["advice"] = f"{advice}." if advice else None
        row["source"] = sources.line(row["file"], row["line"])
        row["other_source"] = sources.line(row["other_file"], row["other_line"])
        if not suppressed:
            del row["reason"]
    return rows


def places(finding: Row) -> list[Row]:
    """Its `file`, `line`, `pc` and `source`, and those of its other line if that differs."""
    keys = "file", "line", "pc", "source"
    own, other = ({key: finding.get(prefix + key) for key in keys} for prefix in ("", "other_"))
    is_pair = other["line"] and (other["file"], other["line"]) != (own["file"], own["line"])
    return [own, other] if is_pair else [own]


def overview(reader: Reader) -> Row | None:
    """None if nothing was to be checked."""
    (row,) = reader.rows("SELECT count(*) FILTER (checked) AS launches FROM stored.launches")
    if not (reader.manifest.checked or row["launches"]):
        return None
    unused = """
        SELECT file, line, entry FROM stored.suppressions
        ANTI JOIN stored.findings USING (suppression) ORDER BY suppression"""
    return row | {
        "leaks": bool(reader.count("leak_checks")),
        "suppressed": defects(reader, suppressed=True),
        "unused_suppressions": reader.rows(unused) if reader.count("suppressions") else [],
    }
