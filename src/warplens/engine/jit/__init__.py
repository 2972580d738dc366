"""The second tier: a hot segment's steps become one function, from the same semantics."""

from warplens.engine.jit.promotion import Mode, Tier

__all__ = ["Mode", "Tier"]
