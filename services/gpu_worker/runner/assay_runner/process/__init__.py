"""The state of a sandbox's process and of its card."""
