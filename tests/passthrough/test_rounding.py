"""ptxas fuses the same multiplications with probes as without."""

import re
import subprocess
from collections import Counter

import pytest

from warplens import ptx, toolkit
from warplens.host.gpu.contraction import Products
from warplens.host.gpu.relocation import relocate
from warplens.probe import core, loading

KERNEL = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 p) {{
    .reg .f32 %f<9>; .reg .u64 %at; .reg .u32 %t; .reg .pred %p;
    ld.param.u64 %at, [p]; mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 16, %at; setp.eq.u32 %p, %t, 3;
    ld.global.v4.f32 {{%f1, %f2, %f3, %f4}}, [%at];
    mul.f32 %f5, %f1, %f2;
    ld.global.f32 %f1, [%at + 800];
    {}
    st.global.f32 [%at], %f7;
END:
    ret;
}}"""
STORE = "st.global.f32 [%at + 64]"
BODIES = {
    "one sum": "sub.f32 %f7, %f5, %f1;",
    "negated": "neg.f32 %f6, %f5; add.f32 %f7, %f6, %f1;",
    "two products": "mul.f32 %f6, %f3, %f1; sub.f32 %f7, %f5, %f6;",
    "two sums": f"add.f32 %f6, %f5, %f3; {STORE}, %f6; sub.f32 %f7, %f5, %f1;",
    "stored too": f"{STORE}, %f5; sub.f32 %f7, %f5, %f1;",
    "rounded": "sub.rn.f32 %f7, %f5, %f1;",
}


def arithmetic(text, folder):
    (folder / "k.ptx").write_text(text)
    subprocess.run(
        [toolkit.find("ptxas"), "-arch=sm_90", "k.ptx", "-o", "k"], cwd=folder, check=True
    )
    code = subprocess.check_output([toolkit.find("nvdisasm"), folder / "k"], text=True)
    return Counter(re.findall(r"\bF(?:FMA|ADD)\b", code))


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_sums_are_fused_as_in_the_original(body, tmp_path):
    module = ptx.Module(KERNEL.format(body))
    probes = [loading.load("sectors"), loading.load("register-values:opcode=mul")]
    probed = core.instrument([core.Kernel(module, "k")], probes).module
    moved = relocate(probed, "k", lambda _: None).text
    assert arithmetic(moved, tmp_path) == arithmetic(module.text, tmp_path)
    assert not Products(module.functions["k"]).in_doubt


def test_a_sum_in_another_block_is_in_doubt():
    module = ptx.Module(KERNEL.format("@%p bra END; sub.f32 %f7, %f5, %f1;"))
    assert [each.opcode for each in Products(module.functions["k"]).in_doubt] == ["mul.f32"]


def test_a_product_that_a_probe_changes_stays_changed():
    module = ptx.Module(KERNEL.format(BODIES["one sum"]))
    probed = core.instrument([core.Kernel(module, "k")], [loading.load("inject-fault:opcode=mul")])
    assert relocate(probed.module, "k", lambda _: None).text.count("mul.f32") == 1
