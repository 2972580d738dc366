"""Names that tell a trace's kernels and files apart, and are the same in every view."""

from collections.abc import Collection

from warplens.trace.names import short_names
from warplens.trace.reader import Reader
from warplens.view.findings import Places
from warplens.view.web.scene import kept

_FILES = """
    SELECT DISTINCT unnest([file, inner_file]) AS file FROM stored.code
    UNION SELECT unnest([file, other_file]) FROM stored.findings"""


@kept
def kernels(reader: Reader) -> dict[str, str]:
    """The short name of each full one."""
    return short_names([row["kernel"] for row in reader.rows("SELECT kernel FROM stored.kernels")])


@kept
def places(reader: Reader) -> Places:
    return Places(reader.rows(_FILES))


def fitted(name: str, names: Collection[str], width: int) -> str | None:
    """`name` in `width` letters, if a part can be elided so that it fits no other of `names`."""
    if len(name) <= width:
        return name
    for size in sorted(range(width), key=lambda size: abs(size - width // 2)):
        head, tail = name[:size], name[len(name) - (width - 1 - size) :]
        if not any(n.startswith(head) and n.endswith(tail) and n != name for n in names):
            return f"{head}…{tail}"
    return None
