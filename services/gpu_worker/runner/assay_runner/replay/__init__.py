"""Writes a counterexample out as a script that stands alone."""
