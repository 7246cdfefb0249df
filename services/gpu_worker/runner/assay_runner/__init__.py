"""Thin glue that loads tasks and candidates inside their sandboxes. It holds no gate logic."""
