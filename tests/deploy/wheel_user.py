"""Someone who follows the README in a virtual environment, far from the checkout."""

import glob
import os
import re
import shutil

from deploying import attempt, run
from harness import ASSAY, ROOT

README = (ROOT / "README.md").read_text()
INSTALL = re.search(r"(?m)^pip install --find-links .*", README)[0]
EXAMPLE = re.search(r"```python\n(.*?)```", README, re.S)[1]
_LACKING = [
    *filter(None, map(shutil.which, ("cc", "c++", "clang"))),
    *glob.glob("/usr/lib/*/libgrpc*.so.*"),
    *glob.glob("/usr/lib/*/libsodium.so.*"),
]
# Covers the build folder and then each file, up to the argument "--".
_HIDE = """
mount -t tmpfs none "$0"
while [ "$1" != -- ]; do mount --bind /dev/null "$1"; shift; done
exec unshare -U --map-user=1000 --map-group=1000 "$@"
"""


class User:
    def __init__(self, folder, python, wheels):
        self.folder, self.bin = folder, folder / "venv/bin"
        run(python, "-m", "venv", folder / "venv")
        [self.site] = folder.glob("venv/lib/*/site-packages")
        (folder / "dist").symlink_to(wheels)
        (folder / "example.py").write_text(EXAMPLE)
        shutil.copytree(ROOT / "examples/relu", folder / "relu")

    def install(self, line, **variables):
        path = f"{self.bin}:{os.environ['PATH']}"
        return run("bash", "-c", line, cwd=self.folder, env=os.environ | variables | {"PATH": path})

    def attempt(self, program, *arguments):
        """Not as root, with no build folder, compiler or gRPC, and the environment not active."""
        hiding = ("unshare", "-Urm", "sh", "-ec", _HIDE, ASSAY.parent.parent, *_LACKING, "--")
        bare = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "CUDA_VISIBLE_DEVICES": ""}
        return attempt(*hiding, self.bin / program, *arguments, cwd=self.folder, env=bare)

    def assert_the_example_finds_its_fault(self):
        ran = self.attempt("python", "example.py")
        assert ran.stdout.startswith("relu: FAIL\n  The kernel failed.\n  EXC-01"), ran.stderr
