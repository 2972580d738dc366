"""Inputs for the recorded forms: edge values first, then seeded ones.

Everything is integer arithmetic on bit patterns, so no version of NumPy changes a value, and a
longer run begins with the cases of a shorter one.
"""

import math
import re
import zlib
from functools import cache

import numpy as np

FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "tf32": (8, 23), "f64": (11, 52)}
CORE = 18  # how many edge values of each of the first two sources meet in every combination


def bits_of(kind):
    type_ = kind.partition(":")[0]
    if type_.endswith("x2"):
        return 2 * bits_of(type_[:-2])
    return 8 if type_ == "pred" or type_[0] == "e" else int(re.search(r"\d+", type_)[0])


def zeros(kind, count):
    bits = bits_of(kind)
    return np.zeros((count, 2), "<u8") if bits == 128 else np.zeros(count, f"<u{bits // 8}")


def noise(seed, count):
    """SplitMix64."""
    state = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.uint64(zlib.crc32(seed.encode()))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state ^ (state >> np.uint64(31))).tolist()


def integer_edges(bits):
    sign = 1 << bits - 1
    core = [0, 1, -1, 2, -2, 3, 7, -7, sign, sign - 1, sign + 1, 127, 128, 255, -128, 0x8000]
    core += [0x800000, 0x80FF7F01FF807F01]
    more = [(1 << n) + step for n in (7, 8, 11, 15, 16, 24, 31, 32, 53, 63) for step in (-1, 0, 1)]
    more += [
        (1 << n) + (odd << n - kept) for n in (30, 62) for kept in (8, 11, 24) for odd in (1, 3)
    ]
    more += [(1 << 62) + (1 << 62 - kept) + 1 for kept in (8, 11, 24, 53)] + [65504, 65519, 65520]
    return [value % (1 << bits) for value in core + more + [-value for value in more]]


def float_edges(exponent_bits, fraction_bits):
    bias, unit = (1 << exponent_bits - 1) - 1, 1 << fraction_bits
    sign, infinity, one = unit << exponent_bits, unit * (2 * bias + 1), unit * bias

    def encode(number):
        fraction, exponent = math.frexp(number)
        biased = exponent - 1 + bias
        pattern = (max(biased, 1) - 1) * unit + (int(fraction * 2 * unit) >> max(1 - biased, 0))
        return min(pattern, infinity)

    core = [0, sign, 1, sign + unit - 1, unit, unit + 1, one, sign + one, one - 1, one - 2, one + 1]
    core += [encode(3), infinity - 1, sign + infinity - 1, infinity, sign + infinity]
    core += [infinity + unit // 2 + 5, sign + infinity + 3]
    powers = (-150, -149, -133, -127, -126, -25, -24, -17, -14, -10, -6, -1, 7, 8, 15, 16, 31, 32)
    numbers = [2.0**power for power in (*powers, 63, 64, 126, 127, 128)]
    numbers += [1.5, 2.5, 127.5, 255.5, 448, 464, 57344, 61440, 65504, 65520, 2.0**-126 - 2.0**-150]
    numbers += [1 + odd * 2.0**-kept for kept in (3, 4, 8, 11, 24) for odd in (1, 3)]
    more = [max(encode(number) + step, 0) for number in numbers for step in (-1, 0, 1)]
    more += [sign - 1, sign - 9, infinity + unit // 2, infinity + 1, encode(math.pi), encode(140)]
    return list(dict.fromkeys(core + more + [value | sign for value in more]))


def seeded_float(type_, random, low, high):
    """A float with an exponent in `low..high`; sometimes a short one, which makes ties."""
    exponent_bits, fraction_bits = FLOATS[type_]
    bias = (1 << exponent_bits - 1) - 1
    exponent = min(max(bias + low + (random >> 52) % (high - low + 1), 0), 2 * bias)
    fraction = random % (1 << fraction_bits)
    if random % 3 == 0:
        fraction &= -1 << fraction_bits // 2
    return ((random >> 63 << exponent_bits | exponent) << fraction_bits) | fraction


def general(type_, position, arity, count):
    bits = bits_of(type_)
    edges = float_edges(*FLOATS[type_]) if type_ in FLOATS else integer_edges(bits)
    if arity == 1:
        values = edges
    elif position < 2:
        values = [edges[case // CORE if position else case % CORE] for case in range(CORE**2)]
    else:
        values = [edges[random % CORE] for random in noise(f"core {position}", CORE**2)]

    def seeded(case, random):
        if case % 4 == 0:
            return edges[random % len(edges)]
        if case % 4 == 1:
            return random % (1 << bits)
        if type_ in FLOATS:
            return seeded_float(type_, random, *((-2, 2) if case % 4 == 2 else (-20, 20)))
        return (random % (1 << 1 + (random >> 58) % bits) * (-1) ** (case % 8 == 3)) % (1 << bits)

    return values + [seeded(*pair) for pair in enumerate(noise(f"{bits} {position}", count))]


def matrix(type_, position, count):
    """Each warp has its own range of exponents, to show how a dot product aligns and rounds."""
    if type_ not in FLOATS:
        return general(type_, position + 2, 3, count)
    least = 1 - (1 << FLOATS[type_][0] - 1)
    edges = float_edges(*FLOATS[type_])
    ranges = [(0, 0), (-3, 3), (-13, 6), (least, least + 1), (least // 2 - 4, least // 2 + 1)]

    def element(warp, random):
        if warp % 8 < 5:
            return seeded_float(type_, random, *ranges[warp % 8])
        if warp % 8 == 5:
            return seeded_float(type_, random, *ranges[1 if random % 7 < 2 else 3])
        if warp % 8 == 6:
            return seeded_float(type_, random, -13, 6) if random % 7 < 3 else 0
        return edges[(random >> 8) % CORE] if random % 7 == 0 else 0

    return [element(n // 32, random) for n, random in enumerate(noise(f"mma {position}", count))]


def members(tiles_only, count):
    """Each lane's member mask, or 0 for a lane that sits out."""
    tiles = [0xFF << shift for shift in range(0, 32, 8)]
    masks = []
    for warp, random in enumerate(noise("members", count // 32)):
        some, other = random & 0xFFFFFFFF, random >> 32
        choices = [[0xFFFFFFFF], tiles, [0xFFFF, 0xFFFF0000], tiles[1::2]]
        if not tiles_only:
            choices += [[some], [some & other, some & ~other], [1 << other % 32]]
        groups = choices[warp % len(choices)]
        masks += [sum(group for group in groups if group >> lane & 1) for lane in range(32)]
    return masks


SHIFTS = [0, 1, 4, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 260, 0xFFFFFFFF]

# From a case's number and a random word to the value.
POOLS = {
    "lane": lambda case, random: random % 32,
    "near": lambda case, random: random % 8,
    "step": lambda case, random: (random % 9 - 4 if case % 2 else random % 69 - 34) % (1 << 32),
    "segment": lambda case, random: (
        random & 0x1F1F if case & 32 else (case // 64 * 4 % 32) << 8 | 31
    ),
    "votes": lambda case, random: [0, 1, random & 1, random % 9 > 0, random % 9 == 0][
        case // 32 % 5
    ],
    "few": lambda case, random: 0x0F0F ^ (random % (1 + case // 32 % 3) * 0x8000000180000000),
}


def patterns(kind, position, arity, count):
    type_, _, pool = kind.partition(":")
    random = noise(f"{kind} {position}", count)
    if type_.endswith("x2") or type_ == "b128":
        half = "b64" if type_ == "b128" else kind.replace("x2", "")
        low = patterns(half, position, arity, count)
        if pool:
            high = patterns(half, position + 100, arity, count)
        else:  # the neighbouring case, so that both halves meet the edge values
            high = [low[case ^ 1] for case in range(count)]
        return [a | b << bits_of(half) for a, b in zip(low, high, strict=True)]
    if pool == "matrix":
        values = matrix(type_, position, count)
    elif pool.startswith("members"):
        values = members(pool.endswith("tiles"), count)
    elif pool == "index":
        values = [(n % 32 * 8 + position * 2) * 0x10001 + 0x10000 for n in range(count)]
    elif pool == "shift":
        values = [SHIFTS[n // CORE if position % 2 else n % CORE] for n in range(CORE**2)]
        values += [word % 70 for word in random]
    elif pool:
        values = [int(POOLS[pool](*pair)) for pair in enumerate(random)]
    elif type_ == "pred":
        values = [word & 1 for word in random]
    else:
        values = general(type_, position, arity, count)
    return [value % (1 << bits_of(type_)) for value in values[:count]]


@cache
def column(kind, position, arity, count):
    values = patterns(kind, position, arity, count)
    if bits_of(kind) == 128:
        values = [divmod(value, 1 << 64)[::-1] for value in values]
    return np.array(values, zeros(kind, 0).dtype)


def inputs(form, count):
    """One array of bit patterns for each source of the form."""
    arity = min(len(form.sources), 2)
    return [column(kind, n, arity, count).copy() for n, kind in enumerate(form.sources)]
