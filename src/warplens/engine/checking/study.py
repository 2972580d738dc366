"""What checking needs to know of a kernel's code. Each part is worked out when first needed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from warplens.engine.checking.authors import Authors
from warplens.engine.checking.reachability import Reachability
from warplens.engine.checking.roles import Roles
from warplens.engine.checking.spares import Spares
from warplens.engine.checking.speculation import Speculation
from warplens.engine.checking.uses import Uses
from warplens.engine.checking.wiring import Wiring

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel


class Study:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, module = kernel, kernel.module.unedited
        self.authors: Authors = Authors(module, kernel.name)
        # These are of a function, by its name.
        wiring = functools.cache(lambda name: Wiring(module.functions[name]))
        self.uses: Callable[[str], Uses] = functools.cache(lambda name: Uses(wiring(name)))
        self.spares = functools.cache(lambda name: Spares(wiring(name)))
        self.speculation = functools.cache(lambda name: Speculation(wiring(name)))

    @functools.cached_property
    def roles(self) -> Roles:
        return Roles(self._kernel)

    @functools.cached_property
    def reachability(self) -> Reachability:
        return Reachability(self._kernel)
