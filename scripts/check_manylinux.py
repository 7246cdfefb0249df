"""Refuses a wheel that needs more of its host than manylinux_2_28 and PyTorch promise.

auditwheel would count the versions of a libstdc++ that the wheel carries as the host's.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

_PROMISED = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|torch\w*|c10))\.so")
_NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}


def _is_promised(version: str) -> bool:
    family, _, number = version.partition("_")
    if not re.fullmatch(r"[\d.]+", number):
        return False
    return tuple(map(int, number.split("."))) <= _NEWEST.get(family, ())


def _excess_of(binary: Path, carried: set[str]) -> Iterator[str]:
    headers = subprocess.check_output(["objdump", "--private-headers", binary], text=True)
    for library in re.findall(r"NEEDED +(\S+)", headers):
        if library not in carried and not _PROMISED.match(library):
            yield library
    for search_path in re.findall(r"R(?:UN)?PATH +(\S+)", headers):
        for folder in search_path.split(":"):
            if not folder.startswith("$ORIGIN"):
                yield f"the folder {folder}"
    for library, rows in re.findall(r"required from (\S+):\n((?: {4}.*\n)+)", headers):
        for version in re.findall(r"(\S+)\n", rows):
            if library not in carried and not _is_promised(version):
                yield f"{version} of {library}"


def main(wheel: str) -> None:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
        files = filter(Path.is_file, Path(folder).rglob("*"))
        binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
        carried = {binary.name for binary in binaries}
        faults = [
            f"{binary.name} needs {excess}"
            for binary in binaries
            for excess in _excess_of(binary, carried)
        ]
    if faults:
        sys.exit("\n".join([f"{wheel} is not fit for manylinux_2_28:", *faults]))


if __name__ == "__main__":
    main(sys.argv[1])
