"""GPU descriptions: the bundled ones, users' TOML files, and changes to either."""

import difflib
import json
import math
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from warplens.errors import WarplensError
from warplens.timing.settings import SETTINGS, Setting, Value, Values, conflicts

_BUNDLED = Path(__file__).with_name("gpus")
_LARGEST_FILE = 1 << 20
_FLAGS = {"true": True, "yes": True, "on": True, "1": True}
_FLAGS |= {"false": False, "no": False, "off": False, "0": False}
_HEADER_OR_KEY = re.compile(r"\s*+(?:\[([^\]]++)\]|([\w.\"' \t-]++)=)")
_OTHER_NAMES = {
    **{name: ["core.count"] for name in ("sms", "sm.count", "cores", "num_sms")},
    "core.scheduler": ["core.policy", "core.schedulers"],
    "l1.size": ["l1.kib"],
    "l2.size": ["l2.sets", "l2.ways", "l2.slices"],
    "shared.size": ["core.shared_kib"],
    "dram.bandwidth": ["dram.clock_mhz", "dram.channels"],
}
_SHORT_FORMS = {"gto": "greedy-then-oldest", "lrr": "round-robin", "rr": "round-robin"}


class BadGpu(WarplensError):
    """A GPU that is unknown, or a setting that is unknown or impossible."""


@dataclass(frozen=True)
class Gpu:
    """Every setting has a value, and they are all possible together."""

    name: str
    values: Values
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Where the user gave each key, for messages."""

    def __post_init__(self) -> None:
        for key, cause in conflicts(self.values):
            blamed = [self.origins[k] for k in self.origins if k == key or k in cause]
            place = ", ".join(dict.fromkeys(blamed or self.origins.values())) or self.name
            raise BadGpu(f"{place}: {key} = {spelled(self.values[key])} is impossible: {cause}")

    def changed(self, changes: Mapping[str, object], option: str = "--set") -> Self:
        """With other values, which may be given as text."""
        values, origins = {}, {}
        for given, value in changes.items():
            place = f"{option} {given}={spelled(value)}"
            key = known_key(given, place)
            values[key], origins[key] = checked(key, value, place), place
        listed = [f"{key}={spelled(new)}" for key, new in values.items() if new != self.values[key]]
        joint = ", " if " with " in self.name else " with "
        name = self.name + joint * bool(listed) + ", ".join(listed)
        return type(self)(name, {**self.values, **values}, {**self.origins, **origins})

    def toml(self) -> str:
        return "".join(f"{key} = {json.dumps(self.values[key])}\n" for key in SETTINGS)


def names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def text_of(name: str | os.PathLike[str]) -> str:
    """The TOML of a bundled GPU or of a file, comments and all."""
    path = _path_of(name)
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise BadGpu(f"{path} is over 1 MiB, so it is no GPU description.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise BadGpu(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadGpu(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def load(name: str | os.PathLike[str]) -> Gpu:
    """A bundled GPU by its name, or a user's by its path."""
    path = _path_of(name)
    if path.parent == _BUNDLED:
        return Gpu(path.stem, parse(text_of(name), path.stem, str(path)).values)
    return parse(text_of(path), path.stem, str(path))


def nearest(architecture: str | None) -> Gpu:
    """The newest bundled GPU that is no newer than `architecture`, or else the oldest."""
    gpus = sorted(map(load, names()), key=lambda gpu: _number(str(gpu.values["architecture"])))
    wanted = _number(architecture or "sm_80")
    older = [gpu for gpu in gpus if _number(str(gpu.values["architecture"])) <= wanted]
    return older[-1] if older else gpus[0]


def restore(name: str, text: str, source: str) -> Gpu:
    """What a trace holds. Settings that came after it was made are the nearest GPU's."""
    given = dict(_entries(_document(text, source)))
    values = {k: checked(k, v, source) for k, v in given.items() if k in SETTINGS}
    if len(values) < len(SETTINGS):
        values = {**nearest(str(given.get("architecture"))).values, **values}
    return Gpu(name, values)


def parse(text: str, name: str, file: str) -> Gpu:
    lines = _lines_of_keys(text)
    base: Values = {}
    values: dict[str, Value] = {}
    origins: dict[str, str] = {}
    for given, value in _entries(_document(text, file)):
        place = f"{file}:{lines[given]}" if given in lines else file
        if given.lower() == "base":
            if str(value).strip().lower() not in names():
                raise BadGpu(f"{place}: base is {_either(names())}, not {spelled(value)}.")
            base = load(value).values
            continue
        key = known_key(given, place)
        if key in values:
            raise BadGpu(f"{place}: {key} is already set at {origins[key]}. Remove one of them.")
        values[key], origins[key] = checked(key, value, place), place
    if missing := [key for key in SETTINGS if key not in values and key not in base]:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise BadGpu(
            f"{file} lacks {', '.join(missing[:3])}{more}. Set them, or take them from a bundled "
            'GPU with a first line such as base = "a100".'
        )
    return Gpu(name, {**base, **values}, origins)


def assignments(words: Iterable[str], option: str = "--set") -> dict[str, str]:
    """From KEY=VALUE words, by valid key. Of two for one key the later counts."""
    found = {}
    for word in words:
        given, _, value = word.partition("=")
        if not value.strip():
            example = "l2.latency=200" + ",300" * (option == "--sweep")
            raise BadGpu(f"{option} {word} gives no value. Write it like {option} {example}")
        found[known_key(given, f"{option} {word}")] = value.strip()
    return found


def known_key(given: str, place: str) -> str:
    key = given.strip().lower().replace("-", "_")
    if key in SETTINGS:
        return key
    same_end = [known for known in SETTINGS if known.rpartition(".")[2] == key]
    close = same_end or _OTHER_NAMES.get(key) or _nearest(key)
    hint = " It must come before the first [section]." * key.endswith(".base")
    raise BadGpu(
        f"{place}: there is no setting {given.strip()}.{hint or f' Did you mean {_either(close)}?'}"
        " `warplens gpus --keys` lists them all."
    )


def _nearest(key: str) -> list[str]:
    """Within its section, if it names one."""
    section = key.partition(".")[0]
    kin = [known for known in SETTINGS if known.partition(".")[0] == section]
    return difflib.get_close_matches(key, kin or SETTINGS, 1, cutoff=0)


def checked(key: str, given: object, place: str) -> Value:
    setting = SETTINGS[key]
    value = _converted(setting, given)
    if value is None or not _allows(setting, value):
        raise BadGpu(f"{place}: {key} must be {valid_range(setting)}, not {spelled(given)}.")
    return value


def valid_range(setting: Setting) -> str:
    if setting.kind is bool:
        return "true or false"
    if setting.choices:
        return _either(map(spelled, setting.choices))
    noun = "a whole number" if setting.kind is int else "a number"
    return f"{noun} from {spelled(setting.least)} to {spelled(setting.most)}"


def spelled(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text


def _converted(setting: Setting, given: Any) -> Value | None:
    text = spelled(given).strip().strip("\"'").lower()
    if setting.kind is bool:
        return _FLAGS.get(text)
    if setting.kind is str:
        text = _SHORT_FORMS.get(text, text)
        return next((c for c in setting.choices or () if _bare(str(c)) == _bare(text)), text)
    try:
        number = float(text)
    except ValueError:
        return None
    if setting.kind is int:
        return int(number) if number.is_integer() else None
    return number if math.isfinite(number) else None


def _bare(word: str) -> str:
    return re.sub(r"[-_ ]", "", word)


def _allows(setting: Setting, value: Any) -> bool:
    if setting.choices:
        return value in setting.choices
    return setting.kind in (bool, str) or bool(setting.least <= value <= setting.most)


def _path_of(name: str | os.PathLike[str]) -> Path:
    if isinstance(name, str) and (short := name.strip().lower()) in names():
        return _BUNDLED / f"{short}.toml"
    path = Path(name)
    if path.suffix or len(path.parts) > 1 or path.exists():
        return path
    close = difflib.get_close_matches(str(name).lower(), names(), 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise BadGpu(
        f"there is no GPU called {name}.{hint} Choose {_either(names())}, or give a TOML file "
        "(`warplens gpus a100` prints one to start from)."
    )


def _document(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(text.splitlines()))
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        last = len(text.splitlines())
        raise BadGpu(f"{file}:{line[1] if line else last}: invalid TOML: {error}") from None


def _entries(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def _lines_of_keys(text: str) -> dict[str, int]:
    """tomllib tells no positions."""
    lines, section = {}, ""
    for number, line in enumerate(text.splitlines(), 1):
        if found := _HEADER_OR_KEY.match(line):
            name = re.sub(r"[\s\"']", "", found[1] or found[2])
            if found[1]:
                section = f"{name}."
            lines[name if found[1] else section + name] = number
    return lines


def _number(architecture: str) -> int:
    return int(re.sub(r"\D", "", architecture) or 80)


def _either(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last
