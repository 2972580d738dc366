"""What can be fuzzed."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.fuzz import code, foreign, model, tasks, traces
from tests.fuzz.mutation import of_bytes, of_text
from tests.fuzz.worker import Read

FOUND = Path(__file__).with_name("found")


class Target(NamedTuple):
    read: Read
    seeds: Callable[[], Iterable[bytes]]
    mutate: Callable[[bytes, Sequence[bytes], Random], bytes] = of_text
    cpu_seconds: float = 3
    """An input that takes more is a hang."""


TARGETS = {
    "ptx": Target(code.read_ptx, code.modules),
    "load": Target(code.load_ptx, code.kernels, cpu_seconds=20),
    "fatbin": Target(code.read_fat_binary, code.fat_binaries, of_bytes),
    "cubin": Target(code.read_cubin, code.cubins, of_bytes),
    "lynx": Target(code.read_lynx, code.specifications),
    "suppressions": Target(code.read_suppressions, code.suppression_files),
    "gpu": Target(model.read_gpu, model.gpu_files),
    "settings": Target(model.read_settings, model.options, model.another_setting, 20),
    "stream": Target(model.read_stream, model.streams, of_bytes),
    "aerialvision": Target(foreign.read, foreign.aerialvision),
    "multi2sim": Target(foreign.read, foreign.multi2sim),
    "accelsim": Target(foreign.read, foreign.accelsim),
    "kineto": Target(foreign.read, foreign.kineto),
    "nsys": Target(foreign.read, foreign.nsys),
    "packed": Target(foreign.read_file, foreign.packed, of_bytes),
    "imported": Target(foreign.read_and_use, foreign.runs, cpu_seconds=20),
    "manifest": Target(traces.read_manifest, traces.manifests),
    "tables": Target(traces.read_edited, traces.unedited, traces.more_edits, 20),
    "tasks": Target(tasks.read, tasks.logs),
}
