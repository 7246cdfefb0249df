"""Commands that cannot outlive the process which starts them. For Linux."""

import os
import sys

# The request outlasts exec, and is not safe to make between fork and exec beside threads.
_PROGRAM = """
import ctypes, os, signal, sys
PR_SET_PDEATHSIG = 1
signal.signal(signal.SIGINT, signal.SIG_DFL)
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGINT))
if os.getppid() == int(sys.argv[1]):
    os.execv(sys.argv[2], sys.argv[2:])
"""


def tied(path: str, *arguments: str) -> list[str]:
    """The command gets SIGINT when the thread that starts it ends, even by a kill."""
    return [sys.executable, "-ISc", _PROGRAM, str(os.getpid()), path, *arguments]
