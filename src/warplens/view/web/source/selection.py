"""What the address chooses: a kernel, a line, an instruction and the figure to show.

Each is worked out only when it is asked for, so that a part depends on few keys.
"""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warplens.trace.reader import Row
from warplens.view.web import markup, naming
from warplens.view.web.scene import Scene
from warplens.view.web.source import code, examples, findings, formulas, sampled
from warplens.view.web.source.code import Code, Kernel, Place, Scope
from warplens.view.web.source.figures import Figure, Formula, Values, figures


class Focus(NamedTuple):
    place: Place | None
    pc: int | None
    """The chosen instruction, or else the line's most telling one. A line may have none."""


class Selection:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.reader = scene, scene.reader

    @cached_property
    def _launched(self) -> tuple[Kernel | None, int | None]:
        launch = self.scene.integer("launch")
        kernel = None if launch is None else code.kernel_of_launch(self.reader, launch)
        if launch is not None and kernel is None:
            self.scene.ignore("launch", "the trace has no code for such a launch")
        return kernel, launch if kernel else None

    @cached_property
    def kernel(self) -> Kernel:
        return self._launched[0] or self._named() or self._owner() or self._most_telling()

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.kernel.ids, self._launched[1])

    @cached_property
    def code(self) -> Code:
        return code.code_of(self.reader, self.kernel.ids[0])

    @cached_property
    def shows_machine_code(self) -> bool:
        """Beside PTX. The kernel is asked for only then, so the other states are all alike."""
        return self.scene.choice("sass", ["off", "on"]) == "on" and self.kernel.level == "ptx"

    @cached_property
    def findings(self) -> list[Row]:
        return findings.of_kernel(self.reader, self.kernel, self.scope.launch)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return figures(self.reader, self.scope)

    @cached_property
    def window(self) -> tuple[int, int] | None:
        """The range of cycles that filters the view, if one does."""
        sampling = sampled.sampling(self.reader)
        if sampling is None:
            return None
        window = self.scene.interval("from", "to", (0, sampling.cycles))
        return None if window == (0, sampling.cycles) else window

    @cached_property
    def keys(self) -> list[str]:
        return [*self.figures, *[sampled.SAMPLED] * bool(sampled.sampling(self.reader))]

    @cached_property
    def spec(self) -> formulas.Spec:
        """A figure that this kernel lacks is passed over in silence, as another may have it."""
        metric, operand = self.scene.text("metric"), self.scene.text("operand")
        if metric not in self.keys:
            usual = [sampled.SAMPLED] if self.window else formulas.USUAL_METRICS
            return formulas.Spec(next((k for k in [*usual, *self.keys] if k in self.keys), None))
        if operand not in self.keys:
            return formulas.Spec(metric)
        return formulas.Spec(metric, self.scene.choice("combine", formulas.OPERATIONS), operand)

    @cached_property
    def formula(self) -> Formula | None:
        metric, combine, operand = self.spec
        if metric is None:
            return None
        return Formula(self.figure(metric), combine, self.figure(operand) if operand else None)

    @cached_property
    def title(self) -> str:
        if self.formula is None:
            return "no figures"
        first, operation, second = self.formula
        if operation is None or second is None:
            return first.label
        spelled = f"{first.label} {formulas.OPERATIONS[operation]} {second.label}"
        return formulas.presets(self.reader, self.keys).get(self.spec, spelled)

    def figure(self, key: str) -> Figure:
        if key != sampled.SAMPLED:
            return self.figures[key]
        sampling = sampled.sampling(self.reader)
        assert sampling
        return sampled.figure(self.reader, self.scope, *self.window or (0, sampling.cycles))

    def values(self, groups: list[list[int]]) -> Values:
        """The figure of each group of pcs. Those that the filter leaves out have none."""
        values = self.formula.of(groups) if self.formula else np.full(len(groups), np.nan)
        return np.where(self.passes(groups), values, np.nan)

    def passes(self, groups: list[list[int]]) -> list[bool]:
        """Whether each group is on a line that was sampled in the range of cycles."""
        if self.window is None:
            return [True] * len(groups)
        listed, ran = self.code.instructions, self.figure(sampled.SAMPLED).values
        places = {listed[pc].place for pc in np.flatnonzero(ran > 0)}
        return [any(listed[pc].place in places for pc in group) for group in groups]

    @cached_property
    def focus(self) -> Focus:
        listed, line, pc = self.code.instructions, *map(self.scene.integer, ("line", "pc"))
        files = self.code.files
        file = self.scene.text("file") if len(files) > 1 else None
        if pc is not None and 0 <= pc < len(listed):
            place = listed[pc].place or listed[pc].near
            if line is None or (place and place[1] == line and file in (None, place[0])):
                return Focus(place, pc)
        if not files or (line is None and file not in files):
            return self.usual_focus
        file = file if file in files else (self.usual_focus.place or files)[0]
        if line is None:
            filed = self.code.filed.items()
            return self._heaviest([pc for at, pcs in filed if at and at[0] == file for pc in pcs])
        return self.focus_on((str(file), line))

    @cached_property
    def usual_focus(self) -> Focus:
        """The first finding's place, or else the costliest instruction."""
        for found in self.findings:
            if found["pc"] in range(len(self.code.instructions)):
                return self._heaviest([found["pc"]])
            if found["line"]:
                return self.focus_on((found["file"] or "", found["line"]))
        placed = [pc for pcs in self.code.lines.values() for pc in pcs]
        return self._heaviest(placed or list(range(len(self.code.instructions))))

    def focus_on(self, place: Place) -> Focus:
        pcs = self.code.filed.get(place)
        return Focus(place, self.most_telling(pcs) if pcs else None)

    def most_telling(self, pcs: list[int]) -> int:
        """One that faulted, or the most wasteful access, or else the costliest instruction."""
        named = (row[key] for key in ("pc", "other_pc") for row in self.findings)
        if faulted := [pc for pc in named if pc in pcs]:
            return int(faulted[0])
        if accesses := examples.accesses(self.reader, self.scope, pcs):
            return accesses[0].pc
        usual = (self.figures[key] for key in formulas.USUAL_METRICS if key in self.figures)
        figure = next(usual, None)
        return pcs[int(np.argmax(figure.values[pcs])) if figure else 0]

    def link(self, place: Place | None, pc: int | None = None, **more: Any) -> str:
        """To a line of this kernel, or to an instruction in it."""
        file, line = place or (None, None)
        file = file if len(self.code.files) > 1 else None
        state = {"kernel": self.kernel.name, "file": file, "line": line, "pc": pc, "space": None}
        return markup.go(state | more)

    def name_of(self, place: Place | None) -> str:
        if place is None:
            return "no source line"
        return naming.places(self.reader)({"file": place[0], "line": place[1]})

    def brief_name_of(self, place: Place) -> str:
        """Without the file, if the kernel has only one."""
        return self.name_of(place) if len(self.code.files) > 1 else f"line {place[1]}"

    def _heaviest(self, pcs: list[int]) -> Focus:
        instruction = self.code.instructions[self.most_telling(pcs)]
        return Focus(instruction.place or instruction.near, instruction.pc)

    def _named(self) -> Kernel | None:
        name = self.scene.text("kernel")
        found = next((k for k in code.kernels(self.reader) if name in (k.kernel, k.name)), None)
        if name and not found:
            self.scene.ignore("kernel", "the trace has no code for such a kernel")
        return found

    def _owner(self) -> Kernel | None:
        line = self.scene.integer("line")
        if line is None:
            return None
        file = self.scene.text("file") or self._most_telling().file or ""
        return code.owners(self.reader, file).get(line)

    def _most_telling(self) -> Kernel:
        """That which ran most in the range of cycles, or that of the first finding."""
        if self.window and (ran := self.kernels_in_window()):
            return ran[0]
        launches = (row["first_launch"] for row in findings.ranked(self.reader))
        blamed = (code.kernel_of_launch(self.reader, n) for n in launches if n is not None)
        return next(filter(None, blamed), code.kernels(self.reader)[0])

    def kernels_in_window(self) -> list[Kernel]:
        """The busiest first."""
        by_id = {id_: kernel for kernel in code.kernels(self.reader) for id_ in kernel.ids}
        weights: Counter[Kernel] = Counter()
        for row in sampled.samples(self.reader, *self.window) if self.window else ():
            if row["kernel_id"] in by_id:
                weights[by_id[row["kernel_id"]]] += row["value"]
        return [kernel for kernel, _ in weights.most_common()]
