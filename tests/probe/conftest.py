import itertools
import textwrap

import pytest


@pytest.fixture(scope="session")
def write_probe(tmp_path_factory):
    """Saves a probe's text. Its line 1 is the import of `probe`."""
    folder, numbers = tmp_path_factory.mktemp("probes"), itertools.count()

    def write_probe(text):
        path = folder / f"probe{next(numbers)}.py"
        path.write_text("from warplens import probe\n" + textwrap.dedent(text).lstrip("\n"))
        return path

    return write_probe
