"""Each input that `python -m tests.fuzz` has found is now read, or refused with a message."""

import contextlib

import pytest

from tests.fuzz.targets import FOUND, TARGETS
from warplens.errors import WarplensError


@pytest.mark.timeout(60)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "path", sorted(FOUND.glob("*/*")), ids=lambda path: str(path.relative_to(FOUND))
)
def test_a_finding_is_mended(path, tmp_path):
    with contextlib.suppress(WarplensError):
        TARGETS[path.parent.name].read(path.read_bytes(), tmp_path)
