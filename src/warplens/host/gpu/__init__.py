"""Pass-through to a real GPU. native/gpu stands before NVIDIA's driver, and takes our orders."""
