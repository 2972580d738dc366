"""`--check`: tells native/engine/check what a kernel's accesses mean, and words its reports."""
