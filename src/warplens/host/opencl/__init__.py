"""OpenCL 1.2, as a layer over the core. `api` has the calls, and `compiler` makes the PTX."""
