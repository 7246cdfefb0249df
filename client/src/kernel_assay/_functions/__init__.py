"""Audits of live Python objects. assay_formats/_functions.py is the sandboxes' half."""
