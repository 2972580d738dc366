"""How figures are printed."""

from rich import box
from rich.table import Column, Table

from benchmarks import model
from benchmarks.harness import Figure


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(first: str, *others: str) -> Table:
    numbers = (Column(heading, justify="right", no_wrap=True) for heading in others)
    return Table(first, *numbers, box=box.SIMPLE_HEAD, pad_edge=False)


def cycles_table(reference: str, comparison: model.Comparison) -> Table:
    result = table("Cycles", "warplens", reference, "Error")
    for kernel, ours, theirs in comparison:
        result.add_row(kernel, f"{ours:,}", f"{theirs:,}", f"{ours / theirs - 1:+.0%}")
    return result


def figures_table(figures: list[Figure]) -> Table:
    result = table("Figure", "Measured", "Target", "")
    for figure in figures:
        result.add_row(
            figure.name,
            f"{number(figure.value)} {figure.unit}",
            f"{'≥' if figure.higher_is_better else '≤'} {figure.target:g} {figure.unit}",
            "[green]met" if figure.met else "[red]missed",
        )
    return result
