"""Holds bin/assay and lib/assay, laid out as in a build folder."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Becomes the command, whose kernels then run under this environment's Python."""
    command = Path(__file__).parent / "bin/assay"
    os.environ.setdefault("ASSAY_PYTHON", sys.executable)
    # Python ignores these, and so would the command.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, ["assay", *sys.argv[1:]])
