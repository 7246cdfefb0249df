"""The host files that a sandbox may read: compilers, libraries and this Python, and no others."""

import os
import sys
from pathlib import Path

# Not all of /usr or of a prefix: images keep applications in /usr/src, and a virtual environment
# may be made in a project's root.
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/alternatives")


def readable_paths(libraries: list[str]) -> list[str]:
    prefixes = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
    paths = [Path(prefix, part) for prefix in prefixes for part in _PREFIX_PARTS]
    paths += map(Path, (*_SYSTEM_FILES, *libraries))
    # This package, and the GDN kernels beside it.
    paths.append(Path(__file__).parents[2])
    # A virtual environment may borrow these from another.
    for package in ("torch", "triton", "numpy"):
        paths.append(Path(sys.modules[package].__path__[0]).parent)
    # The daemon sets these to the CUDA toolkit and to the folders of the driver and our libraries.
    for variable in ("CUDA_HOME", "LD_LIBRARY_PATH"):
        paths += (Path(entry) for entry in os.environ.get(variable, "").split(":") if entry)
    found = [path for path in paths if os.path.exists(path)]
    return sorted({str(form) for path in found for form in (path, path.resolve())})
