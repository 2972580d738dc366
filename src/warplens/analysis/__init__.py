"""What a trace says: its views, its findings, and how it differs from another."""

from warplens.analysis.trace import Result, Trace, open_trace

__all__ = ["Result", "Trace", "open_trace"]
