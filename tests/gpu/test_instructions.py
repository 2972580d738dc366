"""A real GPU still gives the results that the engine is tested against."""

import numpy as np
import pytest

from tests.hardware.instructions import recording
from tests.hardware.instructions.forms import FAMILIES
from tests.hardware.instructions.record import Gpu


@pytest.fixture(scope="module")
def gpu():
    try:
        device = Gpu()
    except OSError as error:
        pytest.skip(f"needs a GPU: {error}")
    if device.major_version() != 9:
        pytest.skip("needs a GPU of compute capability 9.0")
    return device


@pytest.mark.parametrize("family", FAMILIES)
def test_the_gpu_gives_the_recorded_results(gpu, family):
    recorded = recording.load()
    results = gpu.run(FAMILIES[family], recording.CASES)
    changed = [
        str(form)
        for form, arrays in results.items()
        if not all(map(np.array_equal, arrays, recorded[form]))
    ]
    assert changed == []
