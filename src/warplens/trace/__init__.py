"""A trace: a folder of Parquet tables, listed by a versioned manifest."""

from warplens.trace.manifest import Manifest, TraceError
from warplens.trace.names import demangle, shorten
from warplens.trace.writer import Writer

__all__ = ["Manifest", "TraceError", "Writer", "demangle", "shorten"]
