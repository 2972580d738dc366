"""Record a GPU's counters with Nsight Compute: `python record.py [FOLDER]`.

Each CSV file has a row for each launch and begins with a comment that names the card, the driver
and the toolkit. Caches are flushed before each launch, and the clocks are left alone.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = {
    "patterns": HERE / "patterns.cu",
    "workloads": HERE / "workloads.cu",
    "benchmarks": HERE.parents[2] / "benchmarks/programs/kernels.cu",
}


def sums(template, *operations):
    return [template.format(operation) + ".sum" for operation in operations]


# A column is the sum of its metrics.
COLUMNS = {
    "global_requests": sums(
        "l1tex__t_requests_pipe_lsu_mem_global_op_{}", "ld", "st", "atom", "red"
    ),
    "global_sectors": sums("l1tex__t_sectors_pipe_lsu_mem_global_op_{}", "ld", "st", "atom", "red"),
    "local_requests": sums("l1tex__t_requests_pipe_lsu_mem_local_op_{}", "ld", "st"),
    "local_sectors": sums("l1tex__t_sectors_pipe_lsu_mem_local_op_{}", "ld", "st"),
    "shared_requests": sums("smsp__inst_executed_op_shared_{}", "ld", "st", "atom"),
    "shared_wavefronts": sums(
        "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}", "ld", "st", "atom"
    ),
    "bank_conflicts": sums(
        "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}", "ld", "st", "atom"
    ),
    # What the source page shows: worked out from each access's addresses, so free of contention.
    "source_sectors": ["memory_l2_theoretical_sectors_global"],
    "source_ideal_sectors": ["memory_l2_theoretical_sectors_global_ideal"],
    "source_wavefronts": ["memory_l1_wavefronts_shared"],
    "source_ideal_wavefronts": ["memory_l1_wavefronts_shared_ideal"],
    "sass_warp_instructions": ["smsp__inst_executed.sum"],
    "sass_thread_instructions": ["smsp__thread_inst_executed.sum"],
    "sass_branches": ["smsp__inst_executed_op_branch.sum"],
    "sass_divergent_branches": ["smsp__sass_branch_targets_threads_divergent.sum"],
    "elapsed_cycles": ["gpc__cycles_elapsed.max"],
    "active_cycles": ["sm__cycles_active.max"],
    "duration_ns": ["gpu__time_duration.sum"],
    "l1_hit_sectors": ["l1tex__t_sectors_lookup_hit.sum"],
    "l1_miss_sectors": ["l1tex__t_sectors_lookup_miss.sum"],
    "l2_hit_sectors": ["lts__t_sectors_srcunit_tex_lookup_hit.sum"],
    "l2_miss_sectors": ["lts__t_sectors_srcunit_tex_lookup_miss.sum"],
    "dram_bytes_read": ["dram__bytes_read.sum"],
    "dram_bytes_written": ["dram__bytes_write.sum"],
    "blocks": ["launch__grid_size"],
    "threads": ["launch__block_size"],
    "registers": ["launch__registers_per_thread"],
}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def card():
    cards = output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    return cards.splitlines()[0].replace(", ", "; driver ")


def compiler():
    return output_of("nvcc", "--version").splitlines()[-2]


def describe_machine():
    ncu = output_of("ncu", "--version").splitlines()[-1]
    return f"{card()}; {compiler()}; Nsight Compute {ncu}"


def profiler(columns, log):
    """The start of a command that has Nsight Compute log their metrics."""
    metrics = ",".join(metric for column in columns.values() for metric in column)
    options = "--clock-control none --csv --page raw --print-units base"
    return "ncu", *options.split(), "--metrics", metrics, "--log-file", log


def launches_in(log):
    table = [line for line in log.read_text().splitlines() if line.startswith('"')]
    _units, *launches = csv.DictReader(table)
    return launches


def profile(source):
    """Nsight Compute's metrics for each launch of the program."""
    with tempfile.TemporaryDirectory() as folder:
        program, log = Path(folder, "program"), Path(folder, "log.csv")
        output_of("nvcc", "-arch=native", source, "-o", program)
        output_of(*profiler(COLUMNS, log), program)
        return launches_in(log)


def total(launch, metrics):
    return round(sum(float(launch[metric].replace(",", "")) for metric in metrics))


def read(name, folder=HERE):
    """A recording's rows."""
    _machine, *lines = (folder / f"{name}.csv").read_text().splitlines()
    return list(csv.DictReader(lines))


def machine_of(name, folder=HERE):
    return (folder / f"{name}.csv").read_text().partition("\n")[0].removeprefix("# ")


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE
    for name, source in PROGRAMS.items():
        rows = [
            [launch["Kernel Name"].partition("(")[0]]
            + [total(launch, metrics) for metrics in COLUMNS.values()]
            for launch in profile(source)
        ]
        with (folder / f"{name}.csv").open("w") as file:
            print("#", describe_machine(), file=file)
            csv.writer(file, lineterminator="\n").writerows([["kernel", *COLUMNS], *rows])


if __name__ == "__main__":
    main()
