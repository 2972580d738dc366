import pytest
from hypothesis import given
from hypothesis import strategies as st

from warplens import suppressions
from warplens.suppressions import SuppressionError, entry_for, parse
from warplens.trace.schema import DEFECTS

KERNEL = "void ns::reduce<float, 4>(float const*, int (&) [4])"
PLACES = [("/home/me/my app/src/sum.cu", 12), ("/home/me/my app/lib/warp[1].cuh", 40)]


@pytest.mark.parametrize(
    ("entry", "matches"),
    [
        ("race", True),
        ("*  # all", True),
        ("leak", False),
        ("RACE\tKernel = ns::reduce", True),
        ("race kernel=*reduce<float*", True),
        (f'race kernel="{KERNEL}"', True),
        ("race kernel=ns::red", False),
        ("race file=sum.cu line=12", True),
        ("race file=./src/sum.cu:10-12", True),
        ("race file=um.cu", False),
        ("race file='my app/lib/*'", True),
        ("race file=warp[1].cuh line=40", True),
        ("race file=sum.cu line=40", False),
    ],
)
def test_what_an_entry_matches(entry, matches):
    (parsed,) = parse(entry, "known")
    assert parsed.matches("race", KERNEL, PLACES) is matches


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("uninitialised", "Did you mean uninitialized"),
        ("out_of_bounds", "no kind that can be suppressed"),
        ("race sum.cu", "`sum.cu` is not KEY=VALUE"),
        ("race file= line=3", "`file` has no value"),
        ('race file="a b', "pair of quotes"),
        ("race path=a", "`path` is no key"),
        ("race line=1 line=2", "given twice"),
        ("race kernel=", "has no value"),
        ("race line=9-3", "neither a line"),
        ("race kernel=a, file=b", "commas"),
    ],
)
def test_a_mistake_names_its_line(entry, cause):
    with pytest.raises(SuppressionError, match=f"^known:3: .*{cause}"):
        parse(f"# ours\n\n{entry}\n", "known")


def test_a_file_from_windows(tmp_path):
    (path := tmp_path / "known").write_text("race  # why\r\nleak\r\n", "utf-8-sig")
    entries = [(each.kind, each.number, each.reason) for each in suppressions.load([path])]
    assert entries == [("race", 1, "why"), ("leak", 2, None)]
    path.write_text("race\n", "utf-16")
    with pytest.raises(SuppressionError, match="UTF-8"):
        suppressions.load([path])


@given(
    st.sampled_from(DEFECTS),
    st.none() | st.text(min_size=1),
    st.none() | st.text(st.characters(exclude_characters="/"), min_size=1).map("/src/a{}".format),
    st.none() | st.integers(1, 10**6),
)
def test_a_printed_entry_matches_its_finding(kind, kernel, file, line):
    (entry,) = parse(entry_for(kind, kernel, file, line), "known")
    assert entry.matches(kind, kernel, [(file, line)])
    assert not line or not entry.matches(kind, kernel, [(file, line + 1)])


@given(st.lists(st.sampled_from([*" \n\t#='\"*-:[", "race ", "file", "line", "12"]) | st.text()))
def test_any_text_is_entries_or_a_message(pieces):
    text = "".join(pieces)
    try:
        entries = parse(text, "known")
    except SuppressionError as error:
        assert 1 <= int(str(error).split(":")[1]) <= text.count("\n") + 1
    else:
        assert len(entries) == sum(
            bool(line.partition("#")[0].strip()) for line in text.split("\n")
        )
