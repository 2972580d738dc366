"""Where a finding about an instruction is filed, and whose code the instruction is."""

import re
from collections.abc import Iterator

from warplens.analysis.sources import Sources
from warplens.trace.columns import FLAG, INTEGER, TEXT
from warplens.trace.reader import Reader, Row, constant_rows

# Libraries that lay out their own shared memory and choose their own lanes.
_COLLECTIVES = "(^|/)cub/|cooperative_groups|/cuda/.*(barrier|pipeline|semaphore|latch)"

SITES = f"""
    SELECT code.* REPLACE (
            if(code.line IS NULL, coalesce(near_file, code.file), code.file) AS file,
            coalesce(code.line, near_line) AS line,
            if(code.library AND NOT kernels.library, code.file, called_file) AS called_file),
        mangled, debug, local_array_bytes, language,
        code.file LIKE '%.py' AND (code.file, code.line) = (kernels.file, kernels.line)
            AS is_at_def,
        coalesce(
            NOT kernels.library AND regexp_matches(
                if(code.library, code.file, called_file), '{_COLLECTIVES}'),
            false) AS collective,
        CASE
            WHEN near_line IS NOT NULL THEN
                ' The compiler gave this code no line of its own, so this is a nearby one.'
            WHEN caller_file = code.file THEN format(' The call is at line {{}}.', caller_line)
            WHEN caller_line IS NOT NULL AND caller_file NOT LIKE '%<string>' THEN
                format(' The call is at {{}}:{{}}.', parse_filename(caller_file), caller_line)
            ELSE ''
        END AS note
    FROM stored.code JOIN stored.kernels USING (kernel_id)"""

_DIVERGED = """
    SELECT kernel_id, file, line, count(*) FILTER (bounded) AS bounds,
        count(*) FILTER (diverged AND branch = 'loop') AS uneven_loops
    FROM internal.sites
    LEFT JOIN (
        SELECT DISTINCT kernel_id, block, true AS diverged FROM stored.blocks WHERE divergences > 0
    ) USING (kernel_id, block)
    WHERE branch IS NOT NULL GROUP BY ALL HAVING bool_or(diverged)"""
_COLUMNS = {"kernel_id": INTEGER, "file": TEXT, "line": INTEGER, "implicit": FLAG, "looping": FLAG}

_COMMENT = re.compile(r"//.*|/\*.*?\*/")
_LOOP = re.compile(r"\b(?:for|while|do)\b")
_CHOICE = re.compile(r"\b(?:if|else|switch|case)\b|\?|^[A-Z_][A-Z_\d]* *\(")  # or a macro
_SHORT_CIRCUIT = re.compile(r"&&|\|\|")
_CALL = re.compile(r"\b(?!(?:if|for|while|switch|min|max)\b)(?=\w*[a-z])\w+ *\(")
_DIVISION = re.compile(r"[/%]")
_CONDITION = re.compile(r"\bif *\((?:[^()]|\([^()]*\))*\)")
_LONGEST_STATEMENT = 8  # lines


def diverged_lines(reader: Reader) -> str:
    """What the source says about each line at which lanes part.

    `implicit`: it spells out no branch that could part them. libdevice has no lines of its own, so
    the branches in `sin`, `j0` or a 64-bit division appear at the line that uses them.
    `looping`: its only branches are those of loops, which unrolling may have made into tests.
    """
    sources, rows = Sources(reader), []
    for row in reader.rows(_DIVERGED):
        text = " ".join(_statement(sources, row))
        loops, choices = len(_LOOP.findall(text)), len(_CHOICE.findall(text))
        spelled = choices + len(_SHORT_CIRCUIT.findall(text)) + loops * bool(row["uneven_loops"])
        hides = _CALL.search(text) or (not loops and _DIVISION.search(_CONDITION.sub("", text)))
        implicit = spelled <= row["bounds"] and bool(hides)
        rows.append(row | {"implicit": implicit, "looping": loops > 0 and not choices})
    return constant_rows(_COLUMNS, rows)


def _statement(sources: Sources, row: Row) -> Iterator[str]:
    """A line, and those after it that finish its statement or its head."""
    for number in range(row["line"], row["line"] + _LONGEST_STATEMENT) if row["line"] else ():
        text = _COMMENT.sub("", sources.line(row["file"], number) or "").strip()
        yield text
        if text.endswith((";", "{", "}")) or _LOOP.match(text) or text.startswith("if"):
            return
