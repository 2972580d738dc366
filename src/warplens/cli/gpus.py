"""`warplens gpus`."""

import sys

import click

from warplens.cli import choices
from warplens.cli.command import Command


@click.command(
    cls=Command,
    examples={
        "warplens gpus a100 > mine.toml": "Start a GPU of your own, for --simulate mine.toml",
        "warplens gpus a100 --keys": "What --set and --sweep can change, with the A100's values",
    },
)
@click.argument("name", required=False, metavar="[GPU]", shell_complete=choices.gpus)
@click.option("--keys", is_flag=True, help="List every setting, with its range and its meaning.")
def gpus(name: str | None, keys: bool) -> None:
    """List the GPUs that can be simulated.

    Given one, by its name or its file, this prints its TOML to copy and edit.
    """
    from warplens.timing import gpu, peaks
    from warplens.timing.settings import SETTINGS
    from warplens.view.text import BOLD, DIM, Page, number

    page, chosen = Page(), gpu.load(name) if name else None
    if keys:
        for key, setting in SETTINGS.items():
            value = f" = {gpu.spelled(chosen.values[key])}" if chosen else ""
            page.heading((key + value, BOLD), (gpu.valid_range(setting), DIM))
            page.paragraph(setting.help, indent=4)
    elif name:
        sys.stdout.write(gpu.text_of(name))
    else:
        page.table(
            ["gpu", "architecture", "cores", "MHz", "FP32 TFLOP/s", "DRAM GB/s"],
            [
                [
                    each.name,
                    str(each.values["architecture"]),
                    str(each.values["core.count"]),
                    number(round(float(each.values["core.clock_mhz"]))),
                    f"{peaks.flops_per_s(each.values) / 1e12:.1f}",
                    number(round(peaks.dram_bytes_per_s(each.values) / 1e9)),
                ]
                for each in map(gpu.load, gpu.names())
            ],
            align="<<>>>>",
        )
        page.line()
        page.line("To make your own:", ("warplens gpus a100 > mine.toml", BOLD))
