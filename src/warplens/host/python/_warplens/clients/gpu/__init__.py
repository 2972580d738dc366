"""Adapters for a real GPU. A client keeps its own machine code, and offers the matching PTX."""
