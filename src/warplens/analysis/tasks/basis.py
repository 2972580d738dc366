"""Where a task graph's times come from."""

from warplens.analysis.tasks.graph import TaskGraph
from warplens.analysis.tasks.targets import ON_THE_GPU
from warplens.trace.reader import Reader

_CLOCKS = {"hybrid": " as CPU time", "hardware cycles": " in hardware cycles"}


def sentences(reader: Reader, graph: TaskGraph) -> list[str]:
    origins = {row["origin"] for row in graph.loaded.operations if row["kind"] in ON_THE_GPU}
    said = []
    if imports := reader.rows("SELECT format FROM stored.imports LIMIT 1"):
        said.append(f"Times were measured by {imports[0]['format']}, and include its overhead.")
    elif gpu := reader.manifest.gpu:
        return [f"Times were measured by CUPTI on {gpu}, and include its overhead."]
    elif reader.count("strands"):
        clock = _CLOCKS.get(graph.loaded.facts.get("clock", ""), "")
        said.append(f"Host work is measured{clock}.")
    elif origins:
        said.append("The host's work is not in the graph; `warplens run --tasks` records it.")
    if "measured" in origins and not imports:
        said.append("Kernels and copies are measured on the GPU.")
    if "modelled" in origins:
        (row,) = reader.rows("SELECT any_value(gpu) AS gpu FROM stored.gpus")
        said.append(f"Kernels and copies are modelled on {row['gpu'] or 'a GPU'}, not measured.")
    if "emulated" in origins:
        said.append(
            f"{'Some k' if len(origins) > 1 else 'K'}ernels and copies are emulated: their times "
            "are those of the CPU device, and say little about a GPU. `--simulate GPU` models them."
        )
    return said
