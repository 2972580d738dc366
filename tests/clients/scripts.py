"""What the tests of the Python clients share."""

import os
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
UNCOALESCED = "SELECT DISTINCT kernel, file, line FROM findings WHERE kind = 'uncoalesced'"


def place(path, mark):
    """The file and the one line of it that has `mark`."""
    (line,) = [n for n, text in enumerate(path.read_text().split("\n"), 1) if mark in text]
    return str(path), line


def unwrapped(text):
    return " ".join(text.split())


def at_home(folder, **variables):
    """An environment in which every cache, warplens's too, is under `folder`."""
    given = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}
    return given | {"HOME": f"{folder}/home", "WARPLENS_CACHE": f"{folder}/ours"} | variables


def made_in(folder):
    return sorted(path.name for path in folder.iterdir())


def pretend_version(folder, package, version, change):
    """An environment with another version of a package. `change` comes before its adapter."""
    metadata = folder / "site" / f"{package.replace('-', '_')}-{version}.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text(f"Name: {package}\nVersion: {version}\n")
    module, statement = change
    (folder / "site" / "sitecustomize.py").write_text(
        "from _warplens import imports\n"
        f"adapt = imports._hooks[{module!r}]\n"
        "def load(module, execute):\n"
        f"    adapt(module, lambda _: (execute(module), exec({statement!r}, vars(module))))\n"
        f"imports.watch({module!r}, load)\n"
    )
    return os.environ | {"PYTHONPATH": str(folder / "site")}
