import numpy as np
import pytest

import warplens

PTX = """
.version 8.0
.target sm_80
.address_size 64
.file 1 "/src/shift.cu"
.visible .entry shift(.param .u64 data) {
    .reg .b32 %r<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [data];
    mov.u32 %r0, %tid.x;
    mad.wide.u32 %rd1, %r0, 4, %rd0;
    .loc 1 3 1
    ld.global.u32 %r1, [%rd1+4];
    .loc 1 4 1
    st.global.u32 [%rd1], %r1;
    ret;
}"""


def test_a_launch_and_a_profile_have_their_defects():
    shift, data = warplens.load_ptx(PTX, check=True)["shift"], np.arange(3, dtype=np.int32)
    assert shift.launch(1, 1, data).defects == []
    with warplens.profile() as profile:
        (defect,) = shift.launch(1, 2, data).defects
        shift.launch(1, 2, data)
    assert defect[:-1] == ("race", "error", "shift", "/src/shift.cu", 3, "/src/shift.cu", 4, 1)
    assert profile.launches[1].defects == [defect]
    assert profile.defects == [defect._replace(occurrences=2)]
    assert [(each.kind, each.message) for each in profile.findings] == [("race", defect.message)]


def test_what_was_not_checked_does_not_pass_for_clean():
    with warplens.profile() as profile:
        launch = warplens.load_ptx(PTX)["shift"].launch(1, 2, np.arange(3, dtype=np.int32))
    for unchecked in launch, profile:
        with pytest.raises(warplens.WarplensError, match="check=True"):
            _ = unchecked.defects
