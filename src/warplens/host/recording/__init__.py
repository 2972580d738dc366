"""Turns what the device reports into a trace, away from the program's own path."""

from warplens.host.recording.recorder import Recorder

__all__ = ["Recorder"]
