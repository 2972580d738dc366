"""The machine code that ptxas makes of a trace's PTX, beside it."""

from collections.abc import Iterator

from markupsafe import Markup

from warplens.errors import WarplensError
from warplens.probe import Instruction, Kernel
from warplens.trace import TraceError, shorten
from warplens.trace.reader import Reader
from warplens.view import machine_code
from warplens.view.web import markup
from warplens.view.web.layout import slow
from warplens.view.web.scene import Scene, kept
from warplens.view.web.source import highlight, listing
from warplens.view.web.source.listing import Entry
from warplens.view.web.source.selection import Focus, Selection


def heading(scene: Scene) -> Markup:
    """It opens the pane at once, while ptxas works."""
    chosen = Selection(scene)
    if not chosen.shows_machine_code:
        return Markup()
    return markup.render(
        "source/machine.html", arch=scene.reader.manifest.arch, caveat=machine_code.COMPILED
    )


@slow
def instructions(scene: Scene) -> Markup:
    chosen = Selection(scene)
    if not chosen.shows_machine_code:
        return Markup()
    kernel = _compiled(chosen.reader, chosen.kernel.ids[0])
    if isinstance(kernel, str):
        return markup.render("absent.html", missing=kernel, commands=())
    listed = kernel.instructions
    focus = None if listing.fits(chosen) and len(listed) <= listing.MOST_ROWS else chosen.focus
    around = focus and _anchor(chosen, listed, focus)
    pcs = listing.shown(range(len(listed)), [0, len(listed) - 1], around)
    return markup.render(
        "source/rows.html",
        name="machine",
        noun="instructions",
        entries=list(_entries(chosen, listed, pcs, focus)),
        earlier=pcs.start and _link(chosen, listed[pcs.start - 1], is_paged=True),
        later=pcs.stop < len(listed) and _link(chosen, listed[pcs.stop], is_paged=True),
    )


@kept
def _compiled(reader: Reader, kernel_id: int) -> Kernel | str:
    """Or why there is none, so that a refusal is not waited for at each click."""
    try:
        return machine_code.of_trace(reader, kernel_id)
    except TraceError:
        raise
    except WarplensError as error:
        return f"There is no SASS to show: {error}"


def _anchor(chosen: Selection, listed: list[Instruction], focus: Focus) -> int:
    """The row that was clicked, or the first that comes from what is chosen, or the nearest."""
    pc = chosen.scene.integer("sass_pc", -1)
    if 0 <= pc < len(listed) and _origin(chosen, listed[pc]) == chosen.scene.integer("pc"):
        return pc
    wanted, of_line = focus.pc or 0, set(chosen.code.filed.get(focus.place, ()))
    tied = ((at, each.pc) for each in listed if (at := _origin(chosen, each)) is not None)
    return min(((at not in of_line, abs(at - wanted), pc) for at, pc in tied), default=[0])[-1]


def _entries(
    chosen: Selection, listed: list[Instruction], pcs: range, focus: Focus | None
) -> Iterator[Entry]:
    counts = list(map(machine_code.general_registers, listed))
    most, marks = max(*counts, 1), listing.Marks(chosen, focus)
    for each in listed[pcs.start : pcs.stop]:
        origin, function = _origin(chosen, each), each.block.function
        source = None if origin is None else chosen.code.instructions[origin]
        notes = [each.text, f"Live: {', '.join(each.live or ['none'])}"]
        if source:
            notes.insert(1, f"From {source.pc}: {source.text}, {chosen.name_of(source.place)}")
        starts_function = each.pc and each is function.instructions[0]
        entry = Entry(
            f"{each.offset:04x}",
            highlight.instruction(each.text, each.opcode),
            _link(chosen, each, is_paged=len(listed) > listing.MOST_ROWS) if source else None,
            figure=str(counts[each.pc]),
            bar=round(100 * counts[each.pc] / most),
            title="\n".join(notes),
            heading=shorten(function.name, 48) if starts_function else None,
        )
        yield entry._replace(**marks.of(source)) if source else entry


def _origin(chosen: Selection, instruction: Instruction) -> int | None:
    origin = instruction.origin
    return origin.pc if origin and origin.pc < len(chosen.code.instructions) else None


def _link(chosen: Selection, instruction: Instruction, *, is_paged: bool) -> str:
    pc = _origin(chosen, instruction)
    source = None if pc is None else chosen.code.instructions[pc]
    place = source and (source.place or source.near)
    return chosen.link(place, pc, sass_pc=instruction.pc if is_paged else None)
