"""Runs probes: chooses each launch's version, lends it buffers, and brings its results home."""
