"""What is read from a kernel's compiled code, or put into it."""
