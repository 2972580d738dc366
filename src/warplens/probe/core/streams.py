"""Records that go to the host while the kernel runs, through a ring that never drops one.

A warp takes a ticket, waits until the host has emptied that slot, fills it, and stamps it. The
warp with the oldest ticket never waits for another warp, so a full ring cannot deadlock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from warplens import ptx
from warplens.probe.core import warp
from warplens.probe.core.arithmetic import binary, compare, convert, is_float
from warplens.probe.core.code import Code
from warplens.probe.core.errors import Mistake
from warplens.probe.core.ir import Number, Value
from warplens.probe.core.layout import WORD, Layout
from warplens.probe.core.outbox import Outbox
from warplens.probe.core.site import Site

# Offsets from the ring's address. The first two have cache lines of their own.
TICKETS = 0
"""How many the device has taken."""
EMPTIED = 128
"""How many records the host has read."""
SLOTS = 256

HEADER = [
    ("stamp", "<u8"),  # its ticket plus one, written last
    ("block", "<i8"),
    ("site", "<u4"),
    ("label", "<u4"),
    ("warp", "<u4"),  # within the block
    ("lanes", "<u4"),
]
"""A slot's start, as a NumPy dtype. 32 words follow for each field; absent lanes' are stale."""
HEADER_BYTES = 32
_PAUSE_NS = 200


@dataclass(eq=False)
class Stream:
    """The context has its `"address"` and its `"capacity"`, a power of two of slots or 0."""

    name: str
    fields: Mapping[str, type[int] | type[float]]

    @property
    def slot_bytes(self) -> int:
        return HEADER_BYTES + len(self.fields) * warp.LANES * WORD

    def emit(self, site: Site, values: Mapping[str, Number], label: str | None = None) -> None:
        """One record, of the lanes that come here."""
        code, layout = site.code, site.layout
        if set(values) != set(self.fields):
            given = ", ".join(values) or "none"
            raise Mistake(
                f"{self.name} has the fields {', '.join(self.fields) or 'none'}, not {given}"
            )
        words = [self._word(site, name, values[name]) for name in self.fields]
        label_id = 0 if label is None else layout.labels.setdefault(label, len(layout.labels) + 1)
        layout.emits[self] += 1
        if layout.emits[self] <= layout.most_inlined:
            self.send(code, layout, code.identifier(site.id), code.identifier(label_id), words)
            return
        if self not in site.outboxes:
            site.outboxes[self] = Outbox(code, layout, self)
        outbox = site.outboxes[self]
        if site.may_hold_records and self not in layout.urgent and outbox.can_hold:
            outbox.hold(site.id, label_id, words)
        elif outbox.is_empty:
            outbox.send(site.id, label_id, words)
        else:  # this record would overtake others, so the rewrite has to start again
            layout.urgent.add(self)

    def send(
        self, code: Code, layout: Layout, site_id: Value, label_id: Value, words: Sequence[Value]
    ) -> None:
        """Puts a record in the ring."""
        lanes = code.lanes()
        ring, capacity = (layout.word(code, (self, part)) for part in ("address", "capacity"))
        with code.when(code.once((self, "exists"), lambda: compare(code, "!=", capacity, 0))):
            code.assume_lanes(lanes)  # the condition is the same in all
            is_leader = warp.is_first(code, lanes)
            ticket = self._take_ticket(code, ring, is_leader)
            self._await_slot(code, ring, capacity, ticket)
            index = binary(code, "&", ticket, binary(code, "-", capacity, 1))
            slot = code.compute("mad.lo.u64", "u64", index, self.slot_bytes, ring)
            column = code.compute("mad.wide.u32", "u64", warp.lane(code), WORD, slot)
            for number, word in enumerate(words):
                offset = SLOTS + HEADER_BYTES + number * warp.LANES * WORD
                code.emit("st.global.b64", code.address(column, offset), word)
            # This also makes the other lanes' stores part of what the leader releases.
            warp.sync_warp(code)
            with code.when(is_leader):
                parts = (site_id, label_id, warp.warp_in_block(code), lanes)
                vector = ptx.Group("{", tuple(part.operand for part in parts))
                code.emit("st.global.b64", code.address(slot, SLOTS + 8), warp.block_in_grid(code))
                code.emit("st.global.v4.b32", code.address(slot, SLOTS + 16), vector)
                stamp = binary(code, "+", ticket, 1)
                code.emit("st.release.sys.global.b64", code.address(slot, SLOTS), stamp)

    def _word(self, site: Site, name: str, number: Number) -> Value:
        if self.fields[name] is int and is_float(site.code.lift(number).type):
            raise Mistake(f"the field {name} of {self.name} holds integers, and this is a float")
        return convert(site.code, number, "s64" if self.fields[name] is int else "f64")

    def _take_ticket(self, code: Code, ring: Value, is_leader: Value) -> Value:
        own = code.variable("u64")
        code.store(own, convert(code, 0, "u64"))
        with code.when(is_leader):
            code.store(
                own, code.fetch("atom.global.add.u64", "u64", code.address(ring, TICKETS), 1)
            )
        return warp.shuffle(code, code.load(own), warp.first_lane(code, code.lanes()))

    def _await_slot(self, code: Code, ring: Value, capacity: Value, ticket: Value) -> None:
        with code.loop() as waiting:
            emptied = code.fetch("ld.acquire.sys.global.b64", "u64", code.address(ring, EMPTIED))
            with code.when(compare(code, "<", binary(code, "-", ticket, emptied), capacity)):
                code.leave(waiting)
            code.emit("nanosleep.u32", _PAUSE_NS)
