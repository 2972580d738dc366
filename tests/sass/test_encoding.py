"""Seeded random instructions mean to nvdisasm what they were made to mean."""

import random
import re

import pytest

from tests.sass.rewriting import output_of
from warplens.sass.encoding import Encoder
from warplens.sass.model import Instruction
from warplens.sass.targets import TARGETS

ENCODER = Encoder(TARGETS[90])
COUNT = 2000
LIMITS = {
    "result": 255, "first": 255, "second": 255, "immediate": 1 << 31, "offset": 1 << 23,
    "bank": 18, "barrier": 16, "uniform_predicate": 7, "voted_predicate": 7, "constant": 1 << 15,
}  # fmt: skip
NARROWER = {"MOV uniform": {"second": 63}, "R2UR": {"result": 63}}
NARROWER |= {form: {"immediate": 128} for form in ("P2R", "R2P")}
TEXTS = {
    "NOP": "NOP",
    "MOV immediate": "MOV R{result}, {immediate:#x}",
    "MOV register": "MOV R{result}, R{second}",
    "MOV uniform": "MOV R{result}, UR{second}",
    "IADD3": "IADD3 R{result}, R{first}, {immediate:#x}, RZ",
    "LDC": "LDC R{result}, c[{bank:#x}][{constant:#x}]",
    "LDL": "LDL R{result}, [R{first}+{offset:#x}]",
    "STL": "STL [R{first}+{offset:#x}], R{second}",
    "P2R": "P2R R{result}, PR, RZ, {immediate:#x}",
    "R2P": "R2P PR, R{first}, {immediate:#x}",
    "PLOP3 uniform": "PLOP3.LUT P0, PT, PT, PT, UP{uniform_predicate}, 0x80, 0x0",
    "R2UR": "R2UR UR{result}, R{first}",
    "VOTEU": "VOTEU.ANY UP{voted_predicate}, P0",
    "BRA": "BRA {target:#x}",
    "BSSY": "BSSY B{barrier}, {target:#x}",
    "BSYNC": "BSYNC B{barrier}",
    "CALL": "CALL.REL.NOINC {target:#x}",
}


@pytest.fixture
def decoded(tmp_path):
    def decoded(words):
        (file := tmp_path / "code").write_bytes(b"".join(w.to_bytes(16, "little") for w in words))
        texts = re.findall(r"/\*\w+\*/ +(.*?) ?;", output_of("nvdisasm", "-b", "SM90", file))
        return [" ".join(text.split()) for text in texts]

    return decoded


def sample(rng, form, at):
    """Its bits, and its text with a gap for any target."""
    limits = LIMITS | NARROWER.get(form, {})
    names = re.findall(r"{(\w+)", TEXTS[form])
    fields = {
        name: rng.randrange(name in ("offset", "constant"), limits[name])
        for name in names
        if name != "target"
    }
    if form == "IADD3":
        fields["immediate"] *= rng.choice([1, -1])
    guard, target = rng.randrange(15), 16 * rng.randrange(1 << rng.randrange(1, 24))
    bits = ENCODER.make(form, rng.randrange(1, 16), guard=guard, wait=rng.randrange(64), **fields)
    if "target" in names:
        bits = ENCODER.aimed(bits, form, at, target)
    prefix = "" if guard == 7 else f"@{'!' * (guard >> 3)}P{guard & 7} "
    return bits, prefix + TEXTS[form].format(target=target, **fields)


def test_made_and_moved_instructions_decode_as_intended(decoded):
    assert TEXTS.keys() == ENCODER.target.forms.keys()
    rng, words, texts = random.Random(90), [], []
    for index in range(COUNT):
        form, at = rng.choice(list(TEXTS)), 16 * index
        origin = rng.choice([at, 16 * rng.randrange(1 << 20)])
        bits, text = sample(rng, form, origin)
        words.append(ENCODER.moved(Instruction(origin, bits, None, form, ()), bits, at))
        texts.append(text)
    assert decoded(words) == texts
