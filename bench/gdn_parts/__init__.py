"""The parts of bench/gdn.py. Each prints its figures, and returns the targets that it missed."""

import sys

import common

# The second is a bundle's.
PACKAGES = [str(common.ROOT / folder) for folder in ("build/lib/assay", "lib/assay")]
sys.path[:0] = PACKAGES
