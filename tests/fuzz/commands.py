"""Every command that reads a trace, run in this process."""

import contextlib
import io
import shlex
import tempfile

from warplens.cli.app import app
from warplens.errors import WarplensError

QUICK = {
    "report": "report {trace}",
    "json": "report {trace} --json",
    "query": "query {trace} 'FROM launches, lines, instructions, findings, sites LIMIT 9'",
    "diff": "diff {trace} {trace}",
    "whatif": "whatif {trace}",
    "simulate": "simulate {trace} -o {output}",
    **{
        name: f"export {{trace}} --to {name} -o {{output}}"
        for name in ("perfetto", "taskprof", "accelsim", "sarif")
    },
}
ALL = QUICK | {"html": "report {trace} --html {output}.html", "sass": "sass {trace}"}


def run(names, trace):
    """Returns the message of each command that refuses."""
    refusals = {}
    for name in names:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(SystemExit),
        ):
            words = [w.format(trace=trace, output=f"{folder}/out") for w in shlex.split(ALL[name])]
            try:
                app.main(words, standalone_mode=False)
            except WarplensError as error:
                refusals[name] = str(error)
    return refusals
