"""Random Python functions that a hook can run, and that CPython runs without overflow."""

from hypothesis import strategies as st

NAMES = ["a", "b", "c", "d"]
LIMIT = 1009


def _compound(inner):
    def form(template, *parts):
        return st.tuples(*parts).map(lambda values: f"({template.format(*values)})")

    relation = st.sampled_from(["<", "<=", "==", "!=", ">", ">="])
    return st.one_of(
        form("{} {} {}", inner, st.sampled_from(["+", "-", "&", "|", "^", "and", "or"]), inner),
        form(f"{{}} * {{}} % {LIMIT}", inner, inner),
        form("{} {} ({} or 3)", inner, st.sampled_from(["//", "%"]), inner),
        form("{} {} ({} & 3)", inner, st.sampled_from(["<<", ">>"]), inner),
        form("{} {} {}", inner, relation, inner),
        form("{} {} {} {} {}", inner, relation, inner, relation, inner),
        form("{} if {} else {}", inner, inner, inner),
        form("{}({})", st.sampled_from(["-", "not ", "abs", "bool", "int", "~int"]), inner),
        form("{}({}, {})", st.sampled_from(["min", "max", "helper"]), inner, inner),
        form("int({}).{}()", inner, st.sampled_from(["bit_count", "bit_length"])),
        form("{} {} (1, 2, {})", inner, st.sampled_from(["in", "not in"]), inner),
        form("({}, 5, {})[{} % 3]", inner, inner, inner),
        form("sum({} + n for n in range(2))", inner),
        form("int({} / 4 * 2.5)", inner),
        form("note({})", inner),
    )


expressions = st.recursive(
    st.sampled_from([*NAMES, *NAMES, "0", "1", "2", "7", "-3", "True", "False"]),
    _compound,
    max_leaves=3,
)


@st.composite
def blocks(draw, depth=0, in_loop=False):
    """Lines of statements."""

    def inner(in_loop=in_loop):
        return [f"    {line}" for line in draw(blocks(depth + 1, in_loop))]

    def otherwise():
        return ["else:", *inner()] if draw(st.booleans()) else []

    kinds = ["set", "set", "add", "swap", "note", "test"]
    kinds += ["if", "if", "if", "elif", "for", "static for", "while"] * (depth < 2 + (not in_loop))
    lines = []
    for _ in range(draw(st.integers(1, 3))):
        x, y, *_ = draw(st.permutations(NAMES))
        value = draw(expressions)
        match draw(st.sampled_from(kinds)):
            case "set":
                lines += [f"{x} = {value} % {LIMIT}"]
            case "add":
                lines += [f"{x} += {value}", f"{x} %= {LIMIT}"]
            case "swap":
                lines += [f"{x}, {y} = {y}, {x}"]
            case "note":
                lines += [f"note({value})"]
            case "test":
                lines += [f"{x} = {value} > {y}"]
            case "if":
                lines += [f"if {value}:", *inner(), *otherwise()]
            case "elif":
                lines += [f"if {value}:", *inner(), f"elif {x} < {y}:", *inner(), *otherwise()]
            case "for":
                bounds = draw(
                    st.sampled_from(["{} % 4", "{} % 5, 0, -2", "1, -3, {} % 3 - 1 or 2"])
                )
                lines += [f"for {x} in range({bounds.format(value)}):", *inner(True), *otherwise()]
            case "static for":
                lines += [f"for {x} in (3, {y}):", *inner(True), *otherwise()]
            case "while":
                turns = f"turns{depth}"
                head = draw(
                    st.sampled_from([f"{turns} < 2", f"note({turns} + 1) and {value}", "True"])
                )
                lines += [f"{turns} = 0", f"while {head}:", f"    {turns} += 1"]
                lines += [f"    if {turns} > 3:", "        break", *inner(True), *otherwise()]
    jumps = [None, None, "return", *["break", "continue"] * in_loop]
    if depth and (jump := draw(st.sampled_from(jumps))):
        lines += [f"return {draw(expressions)} % {LIMIT}" if jump == "return" else jump]
    return lines


@st.composite
def functions(draw):
    """Defines `main(a, b)`, which calls `note(value)` to leave a trace of the way that it took."""

    def function(name):
        lines = [
            "c, d = 1, False",
            *draw(blocks()),
            f"return (a + 3 * b + 5 * c + 7 * d) % {LIMIT}",
        ]
        return "\n    ".join([f"def {name}(a, b):", *lines])

    helper = function("inner").replace("helper(", "max(").replace("def inner", "def helper")
    return f"{helper}\n{function('main')}\n"
