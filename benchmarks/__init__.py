"""warplens' speed and overheads beside their targets: `python -m benchmarks`."""
