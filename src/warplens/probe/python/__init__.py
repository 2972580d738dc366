"""The front end for probes that are written in Python."""
