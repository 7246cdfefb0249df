"""Holds the kernels against the oracle. It needs a build, and is not in the wheel."""
