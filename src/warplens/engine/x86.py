"""The few x86-64 instructions that string handlers together.

While a warp runs, rbx points to it, r12 to its registers, r13 to its block's uniforms and r14 to
the counts by block. ebp has the lanes that the next step is for, and r15 the number of active ones.
"""

import functools
import struct
from array import array
from collections.abc import Hashable

from warplens.engine import _native
from warplens.engine.steps import Location, Uniform

_WARP = _native.WARP_FIELDS
_COUNTS_BYTES = 32
_int32 = struct.Struct("<i").pack
_uint32 = struct.Struct("<I").pack

_ALWAYS, _IF_EQUAL, _IF_UNEQUAL, _IF_NOT_POSITIVE = b"\xe9", b"\x0f\x84", b"\x0f\x85", b"\x0f\x8e"
_ARGUMENTS = "4c89e6 4c89ea 4989d8"  # mov rsi, r12; mov rdx, r13; mov r8, rbx
_POINT_AT_OPERANDS = bytes.fromhex("488d3d 00000000")  # lea rdi, [rip + ...]


@functools.cache
def _call(handler: int, all_lanes: bool) -> bytes:
    lanes = "b9ffffffff" if all_lanes else "89e9"  # mov ecx, -1 or ebp
    target = f"48b8 {handler.to_bytes(8, 'little').hex()} ffd0"  # mov rax, handler; call rax
    return _POINT_AT_OPERANDS + bytes.fromhex(_ARGUMENTS + lanes + target)


class Code:
    """Any hashable value can be a label."""

    def __init__(self) -> None:
        self.bytes = bytearray()
        self.labels: dict[Hashable, int] = {}
        self._jumps: list[tuple[int, Hashable]] = []
        self._operands: list[int] = []
        self._operand_uses: list[tuple[int, int]] = []

    def finish(self) -> bytes:
        """The code, followed by the operands of its steps."""
        code = self.bytes + bytes(-len(self.bytes) % 64)
        for end, label in self._jumps:
            code[end - 4 : end] = _int32(self.labels[label] - end)
        for end, index in self._operand_uses:
            code[end - 4 : end] = _int32(len(code) + 4 * index - end)
        return bytes(code + array("I", self._operands))

    def label(self, label: Hashable) -> None:
        self.labels[label] = len(self.bytes)

    def enter(self) -> None:
        """The start of `Word enter(Warp*, char* registers, char* uniforms, void* where)`."""
        self._hex("53 55 4154 4155 4156 4157 50")  # push rbx, rbp, r12 to r15, and 8 bytes to align
        self._hex("4889fb 4989f4 4989d5")  # mov rbx, rdi; mov r12, rsi; mov r13, rdx
        self._on_warp("4c8b73", "counts")  # mov r14, [counts]
        self.unguard()
        self._hex("f3440fb8fd ffe1")  # popcnt r15d, ebp; jmp rcx

    def leave(self, result: int) -> None:
        self.bytes += b"\xb8" + _uint32(result)  # mov eax, result
        self._hex("59 415f 415e 415d 415c 5d 5b c3")  # pop what `enter` pushed; ret

    def count_block(self, index: int, length: int) -> None:
        self.bytes += b"\x49\xff\x86" + _int32(index * _COUNTS_BYTES)  # inc [executions]
        self.bytes += b"\x4d\x01\xbe" + _int32(index * _COUNTS_BYTES + 8)  # add [lanes], r15
        self._on_warp("488143", "issued")  # add [issued], length
        self.bytes += _int32(length)

    def call(self, handler: int, operands: list[int], all_lanes: bool) -> None:
        """Each call has a site of its own, so the CPU always predicts where it goes."""
        self._operand_uses.append((len(self.bytes) + len(_POINT_AT_OPERANDS), len(self._operands)))
        self._operands += operands
        self.bytes += _call(handler, all_lanes)

    def call_if_there(self, entry: int, otherwise: Hashable) -> None:
        """The word at `entry` is 0, or points to a record that begins with a function."""
        self.bytes += b"\x48\xa1" + entry.to_bytes(8, "little")  # mov rax, [entry]
        self._hex("4885c0")  # test rax, rax
        self._jump(_IF_EQUAL, otherwise)
        self._hex(f"4889c7 {_ARGUMENTS} 89e9 ff17")  # mov rdi, rax; ...; mov ecx, ebp; call [rdi]

    def guard(self, predicate: Location, negate: bool, if_none: Hashable) -> None:
        self.unguard()
        self._lanes_where(predicate, negate)
        self._hex("89c5")  # mov ebp, eax
        self._jump(_IF_EQUAL, if_none)

    def unguard(self) -> None:
        self._on_warp("8b6b", "active")  # mov ebp, [active]

    def mark_first_lane(self, predicate: Location) -> None:
        place = b"\x84\x24" + _int32(predicate.offset)  # [r12 + offset]
        self.bytes += b"\x41\x8b" + place  # mov eax, [place]
        self._hex("c4e250f2c0 c4e270f3dd 09c8")  # andn eax, ebp, eax; blsi ecx, ebp; or eax, ecx
        self.bytes += b"\x41\x89" + place  # mov [place], eax

    def add_for_each_lane(self, uniform: Location, amount: int) -> None:
        self.bytes += bytes.fromhex("f30fb8c5 4869c0") + _int32(amount)  # popcnt eax, ebp; imul rax
        self.bytes += b"\x49\x01\x85" + _int32(uniform.offset - _native.UNIFORM)  # add [r13 + ...]

    def jump(self, label: Hashable) -> None:
        self._jump(_ALWAYS, label)

    def jump_if_failed(self, label: Hashable) -> None:
        self._hex("84c0")  # test al, al
        self._jump(_IF_EQUAL, label)

    def jump_if_agreed(
        self, predicate: Location, negate: bool, no: Hashable, yes: Hashable
    ) -> None:
        """Falls through if the lanes disagree."""
        self._lanes_where(predicate, negate)
        self._jump(_IF_EQUAL, no)
        self._hex("39e8")  # cmp eax, ebp
        self._jump(_IF_EQUAL, yes)

    def jump_if_joining(self, index: int, label: Hashable) -> None:
        self._on_warp("817b", "join_at")  # cmp [join_at], index
        self.bytes += _uint32(index)
        self._jump(_IF_EQUAL, label)

    def jump_if_some_absent(self, label: Hashable) -> None:
        self._on_warp("3b6b", "live")  # cmp ebp, [live]
        self._jump(_IF_UNEQUAL, label)

    def jump_if_out_of(self, fuel: str, label: Hashable) -> None:
        self._on_warp("ff4b", fuel)  # dec [fuel]
        self._jump(_IF_NOT_POSITIVE, label)

    def _lanes_where(self, predicate: Location, negate: bool) -> None:
        if type(predicate) is Uniform:  # mov eax, [r13 + offset]
            self.bytes += b"\x41\x8b\x85" + _int32(predicate.offset - _native.UNIFORM)
        else:  # mov eax, [r12 + offset]
            self.bytes += b"\x41\x8b\x84\x24" + _int32(predicate.offset)
        self._hex("f7d0 21e8" if negate else "21e8")  # not eax; and eax, ebp

    def _jump(self, opcode: bytes, label: Hashable) -> None:
        self.bytes += opcode + b"\0\0\0\0"
        self._jumps.append((len(self.bytes), label))

    def _on_warp(self, opcode: str, field: str) -> None:
        self._hex(opcode)
        self.bytes.append(_WARP[field])

    def _hex(self, digits: str) -> None:
        self.bytes += bytes.fromhex(digits)
