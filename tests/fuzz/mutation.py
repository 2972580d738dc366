"""Makes inputs from other inputs, and makes them smaller again."""

import re
import time
from collections.abc import Callable, Sequence
from random import Random

EDGES = [
    sign * (2**bits + step)
    for bits in (0, 1, 5, 8, 10, 16, 20, 24, 31, 32, 40, 62, 63, 64)
    for step in (-1, 0, 1)
    for sign in (1, 1, -1)
]

_LARGEST = 1 << 20
_NUMBER = re.compile(rb"(?<![A-Za-z])(?:0x[0-9a-fA-F]+|\d+)")
_WORD = re.compile(rb"\w+")
_TOKEN = re.compile(rb'"[^"\n]*"|[\w%$]+|\S')
_LINE = re.compile(rb".*\n|.+")
_ODD_NUMBERS = [
    *(b"9" * 5000, b"1e999", b"1e999999999", b"1e-999999999", b"1e" + b"9" * 30),
    *(b"nan", b"0.5", b"0x", b"08", "²".encode()),
]
_ODD_TOKENS = [
    *(b"null", b"true", b"[]", b"{}", b'""', b"[[1]]", b'"\\ud800"', b"../x", b"/"),
    *(b"\0", b"\xff", b"\r", b"\x0c", b"\n", b" ", "é".encode(), "\u2028".encode()),
    *(bytes([mark]) for mark in b"\"'\\()[]{}<>,;:.=*#@!|+-"),
]


def of_text(data: bytes, others: Sequence[bytes], random: Random) -> bytes:
    pattern = random.choice([_NUMBER, _NUMBER, _WORD, _TOKEN, _TOKEN, _LINE, _LINE])
    start, end = _span(pattern, data, random)
    own, donor = data[start:end], random.choice([data, random.choice(others)])
    borrowed = donor[slice(*_span(pattern, donor, random))]
    if pattern is _NUMBER:
        edge, small = random.choice(EDGES), random.randrange(5)
        choices = [b"%d" % edge, b"%#x" % edge, b"%d" % small, random.choice(_ODD_NUMBERS)]
    elif pattern is _LINE:
        choices = [b"", own * 2, borrowed + own]
    else:
        choices = [b"", borrowed, own + borrowed, random.choice(_ODD_TOKENS)]
    if random.random() < 0.04:  # deep nesting, and whatever takes quadratic time
        longer = data[start : end + random.choice([0, 1, 1, 2, 8])] or b" "
        choices = [longer * (random.choice([3000, 100_000]) // len(longer) + 1)]
    if random.random() < 0.01:
        return data[:start]
    return (data[:start] + random.choice([borrowed, *choices]) + data[end:])[:_LARGEST]


def of_bytes(data: bytes, others: Sequence[bytes], random: Random) -> bytes:
    size = random.choice([1, 1, 2, 4, 8])
    near = random.randrange(min(len(data), 256) + 1)  # headers and tables lie at either end
    start = random.choice([near, len(data) - near, random.randrange(len(data) + 1)])
    start -= start % size
    if random.random() < 0.1:
        donor = random.choice(others)
        piece = donor[random.randrange(len(donor) + 1) :][: random.randrange(64)]
        return data[:start] + random.choice([b"", data[start + size :], piece + data[start:]])
    own = int.from_bytes(data[start : start + size], "little")
    value = random.choice([random.choice(EDGES), own ^ 1 << random.randrange(8 * size), own + 1])
    return data[:start] + (value % 256**size).to_bytes(size, "little") + data[start + size :]


def shrunk(data: bytes, fails: Callable[[bytes], bool], seconds: float) -> bytes:
    """Drop ever smaller runs of lines, and then of bytes, for as long as it still fails."""
    deadline = time.monotonic() + seconds
    for pattern in _LINE, re.compile(rb".", re.DOTALL):
        pieces = pattern.findall(data)
        size = len(pieces)
        while size := size // 2:
            start = 0
            while start < len(pieces) and time.monotonic() < deadline:
                if fails(b"".join(rest := pieces[:start] + pieces[start + size :])):
                    pieces = rest
                else:
                    start += size
        data = b"".join(pieces)
        if data.isascii():  # whole lines read better
            break
    return data


def _span(pattern: re.Pattern[bytes], data: bytes, random: Random) -> tuple[int, int]:
    """A match on a random line, or else on a later one."""
    line = data.rfind(b"\n", 0, random.randrange(len(data) + 1)) + 1
    end = data.find(b"\n", line) + 1 or len(data)
    found = [*pattern.finditer(data, line, end)] or [pattern.search(data, end)]
    return match.span() if (match := random.choice(found)) else (line, line)
