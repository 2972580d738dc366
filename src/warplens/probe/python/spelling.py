"""The words of PTX's opcodes. A filter with any other would silently match nothing."""

import re

from warplens.probe.core import Mistake
from warplens.probe.core.inspection import SPACES
from warplens.probe.python.mistakes import nearest, require_one_of
from warplens.ptx.lexicon import TYPE_SIZES
from warplens.ptx.mnemonics import MNEMONICS

TYPES = {*TYPE_SIZES, "pred", "bf16", "bf16x2", "tf32", "e4m3x2", "e5m2x2", "s16x2", "u16x2"}

_MODIFIER_GROUPS = (
    # Arithmetic and comparisons
    "rn rna rz rm rp rs rni rzi rmi rpi approx full ftz noftz sat satfinite relu oob cc hi lo wide "
    "abs xorsign NaN pack to l r clamp wrap shiftamt f4e b4e rc8 ecl ecr rc16 po shr7 shr15 "
    "eq ne lt le gt ge ls hs equ neu ltu leu gtu geu num nan and or xor "
    "finite infinite number notanumber normal subnormal",
    # Memory
    "weak volatile relaxed acquire release acq_rel sc mmio cta cluster gpu sys gl nc ca cg cs lu "
    "cv wb wt L1 L2 unified add inc dec min max exch cas proxy alias async async_generic bulk "
    "tensor tensormap reduce prefetch read tile im2col im2col_no_offs multicast cp_mask "
    "cp_fenceproxy bulk_group ignore_oob override fabric valid_addr "
    "commit_group wait_group wait_all fractional range cvt ld st red ld_reduce acc replace "
    "sync_restrict mbarrier_init op_restrict global_address rank box_dim global_dim global_stride "
    "element_stride elemtype interleave_layout swizzle_mode swizzle_atomicity fill_mode",
    # Control, barriers and collectives
    "uni idx sync warp aligned arrive arrive_drop wait popc up down bfly all any ballot mbarrier "
    "init inval test_wait try_wait parity noComplete noinc expect_tx complete_tx pending_count "
    "layout check_layout phase_type "
    "launch_dependents mask try_cancel query_cancel is_canceled get_first_ctaid",
    # Matrices
    "load store mma mma_async fence a b c d row col trans sp ws kind block_scale scale_vec block16 "
    "block32 alloc dealloc relinquish_alloc_permit commit cp shift ashift cta_group collector "
    "unpack warpx2 warpx4 exclusive spcompress",
    # Textures and surfaces
    "base level grad g p cube acube a1d a2d a2dms trap zero width height depth channel_data_type "
    "channel_order normalized_coords force_unnormalized_coords filter_mode addr_mode_0 addr_mode_1 "
    "addr_mode_2 array_size num_mipmap_levels num_samples memory_layout texref samplerref surfref",
    "v2 v4 v8 b1 b2 s2 u2 s4 u4 f32x2 b8x16 b4x16_p64 b6x16_p32 b1024",
)
_MODIFIERS = {*SPACES, *TYPES, *" ".join(_MODIFIER_GROUPS).split()}
_is_shape_or_small_float = re.compile(
    r"m\d+n\d+(k\d+)?|x\d+|\d+x\d+b(x2)?|[1-5]d(ms)?|u?e\dm\d(x\d)?"
).fullmatch
_is_machine_code = re.compile(r"[A-Z][A-Z0-9_]+(\.\w+)*").fullmatch


def opcode_words(opcode: str) -> list[str]:
    """Its mnemonic, then its modifiers."""
    name, *modifiers = words = opcode.split(".")
    if _is_machine_code(opcode):
        return words
    require_one_of("opcode", name, MNEMONICS)
    for word in (modifier.partition("::")[0] for modifier in modifiers):
        if word not in _MODIFIERS and not _is_shape_or_small_float(word):
            advice = nearest(word.lower(), _MODIFIERS) or ". To match any text, filter by where="
            raise Mistake(f"there is no modifier {word!r}{advice}")
    return words
