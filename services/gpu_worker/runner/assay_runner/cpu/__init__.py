"""Runs code that was written for a GPU on a machine without one."""
