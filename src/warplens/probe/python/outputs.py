"""What a probe reports."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from warplens.probe import core
from warplens.probe.core import Instruction, Mistake
from warplens.probe.python import draft
from warplens.probe.python.evaluator import current_site
from warplens.probe.python.evaluator.operators import DeviceObject, iterable, number, require_static
from warplens.probe.python.mistakes import one, require_one_of

Key = Literal["launch", "site", "block", "warp", "thread"]

MOST_BINS = 65_536
_UNITS = ("block", "warp", "thread")


def _table(name: str, by: Key | Sequence[Key], **manner: Any) -> core.Table:
    keys = [by] if isinstance(by, str) else list(by)
    for key in keys:
        require_one_of("key", key, ("launch", "site", *_UNITS))
    unit: Any = max((key for key in keys if key in _UNITS), key=_UNITS.index, default=None)
    table = core.Table(draft.current().claim(name), "site" in keys, unit, **manner)
    draft.current().probe.outputs.append(table)
    return table


def _label(label: object) -> str | None:
    if not isinstance(require_static(label, "a label"), str | None):
        raise Mistake(f"a label must be a string, not {one(type(label))}")
    return label  # type: ignore[return-value]


class Counter(DeviceObject):
    """Integers that are combined on the device.

    Each launch has its own. `by` splits it further: by `"site"`, by one of `"block"`, `"warp"` and
    `"thread"`, or by both, as in `("site", "warp")`. `combine` keeps the sum of the values, the
    greatest or the least.
    """

    def __init__(
        self,
        name: str,
        by: Key | Sequence[Key] = "launch",
        *,
        combine: Literal["sum", "max", "min"] = "sum",
    ) -> None:
        require_one_of("way to combine", combine, ("sum", "max", "min"))
        self.core = _table(name, by, combine=combine)

    def add(
        self, value: int = 1, *, label: str | None = None, each: Iterable[Instruction] | None = None
    ) -> None:
        """Take in a value from each lane that comes here.

        Each static `label` counts apart. A counter by site can give the value to `each` of some
        instructions, such as `at.segment`, in place of the site, at the cost of one.
        """
        site, amount, label = current_site(), number(value, "what is added"), _label(label)
        instructions = [] if each is None else list(iterable(each))
        if not all(isinstance(item, Instruction) for item in instructions):
            raise Mistake("each must be a list of instructions")
        is_zero = isinstance(amount, int) and amount == 0 and self.core.combine == "sum"
        if not is_zero and (each is None or instructions):
            self.core.update(site, amount, label=label, each=instructions)


class Histogram(DeviceObject):
    """Counts in the bins 0 to `bins - 1`, split `by` the same keys as a `Counter`."""

    def __init__(self, name: str, bins: int, by: Key | Sequence[Key] = "launch") -> None:
        if type(bins) is not int or not 1 <= bins <= MOST_BINS:
            raise Mistake(f"a histogram has from 1 to {MOST_BINS:,} bins, not {bins!r}")
        self.core = _table(name, by, bins=bins)

    def add(self, bin: int, count: int = 1, *, label: str | None = None) -> None:
        """Add `count` for each lane that comes here. A bin out of range means the nearest one."""
        site = current_site()
        self.core.update(site, number(count, "the count"), number(bin, "the bin"), _label(label))


class Records(DeviceObject):
    """A stream of any length, with fields such as `address=int` and `value=float`.

    Each record also has its launch, site, block, warp and the mask of its lanes.
    """

    def __init__(self, name: str, /, **fields: type[int] | type[float]) -> None:
        for field, type_ in fields.items():
            draft.require_name(field)
            if type_ not in (int, float):
                raise Mistake(f"the field {field} must be int or float, not {type_!r}")
            if field == "label":
                raise Mistake("every record has a label, so give this field another name")
        self.core = core.Stream(draft.current().claim(name), fields)
        draft.current().probe.outputs.append(self.core)

    def emit(self, /, *, label: str | None = None, **fields: float) -> None:
        """Send one record, with the values of all the lanes that come here."""
        values = {name: number(value, f"the field {name}") for name, value in fields.items()}
        self.core.emit(current_site(), values, _label(label))


class Ratio:
    """One counter's sum over another's, which the report gives by kernel and source line."""

    def __init__(self, name: str, numerator: Counter, denominator: Counter) -> None:
        for counter in (numerator, denominator):
            if not isinstance(counter, Counter) or counter.core.combine != "sum":
                raise Mistake("a ratio is of two counters that sum")
        self.core = core.Ratio(draft.current().claim(name), numerator.core, denominator.core)
        draft.current().probe.ratios.append(self.core)
