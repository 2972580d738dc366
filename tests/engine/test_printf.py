import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warplens.engine.printf import render


def formatted(format_, arguments=b""):
    def read(address, size):
        return arguments[address : address + size].ljust(size, b"\0")

    return render(format_, 0, read, {64: b"text"}.__getitem__)


@pytest.mark.parametrize(
    ("format_", "layout", "values", "expected"),
    [
        (b"%d %lld %u", "@iqi", (-1, -(2**40), -1), b"-1 -1099511627776 4294967295"),
        (b"%c%5.2s|%-6s|", "@iQQ", (65, 64, 64), b"A   te|text  |"),
        (b"%hhd %#hx %zu", "@iiQ", (300, 0x12345, 2**63), b"44 0x2345 9223372036854775808"),
        (b"%*.*f|%-*d|", "@iidii", (8, 2, 3.14159, 3, 7), b"    3.14|7  |"),
        (b"%p %p %a", "@QQd", (255, 0, 0.75), b"0xff (nil) 0x1.8p-1"),
        (b"100%% %n %y", "", (), b"100% %n %y"),
    ],
)
def test_conversions(format_, layout, values, expected):
    assert formatted(format_, struct.pack(layout, *values)) == (expected, len(values))


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.from_regex(r"\A%[-+ 0]?[1-9]?\.[0-9][efg]\Z"),
)
def test_floats_agree_with_python(value, format_):
    assert formatted(format_.encode(), struct.pack("d", value))[0].decode() == format_ % value
