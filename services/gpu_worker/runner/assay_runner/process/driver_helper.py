"""Builds, while the template imports PyTorch, the C module that Triton's driver needs.

Each sandbox would otherwise build it anew, since none may write to a cache that another reads.
"""

import os
import subprocess
import sys
from pathlib import Path

_BUILD = "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()"


class DriverHelper:
    def __init__(self, folder: str) -> None:
        self._places = {"TRITON_CACHE_DIR": f"{folder}/triton", "TMPDIR": folder, "HOME": folder}
        self._build = None
        if Path("/dev/nvidiactl").exists():
            command = [sys.executable, "-I", "-c", _BUILD]
            self._build = subprocess.Popen(command, env=os.environ | self._places)

    def load(self) -> None:
        """If it could not be built, each sandbox tries for itself, and says why it cannot."""
        if self._build is None or self._build.wait() != 0:
            return
        from triton.backends.nvidia.compiler import get_ptxas
        from triton.backends.nvidia.driver import CudaDriver
        from triton.runtime.driver import driver

        os.environ.update(self._places)
        driver.set_active(CudaDriver())  # It starts no CUDA.
        get_ptxas(90)  # Runs ptxas to ask its version.
        for name in self._places:
            del os.environ[name]
