"""Finds the files that one side of an audit imports, and gets them to its sandbox."""

import importlib.metadata
import importlib.util
import io
import os
import re
import shutil
import site
import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from pathlib import Path

# Every worker has its own.
_PROVIDED = {"torch", "triton", "numpy", "kernel_assay", "__main__"}
_SOURCES = {".py", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inl", ".ptx"}
# Tuned configurations are kept as JSON.
_SENT_TO_A_SERVICE = {*_SOURCES, ".json"}
_MOST_INSTALLED_BYTES_SENT = 12 << 20
_MOST_DATA_BYTES_SENT = 1 << 20
_MOST_DATA_BYTES_SHELVED = 64 << 20
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +(\w[\w., ]*))", re.MULTILINE)


def imports_in(source: str) -> set[str]:
    """The names of the top-level modules."""
    listed = (first or second for first, second in _IMPORT.findall(source))
    return {name for names in listed for name in re.findall(r"(?:^|,) *(\w+)", names)}


def site_folders() -> list[str]:
    """Where this process has packages installed, which a private worker reads in place."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    if (torch := importlib.util.find_spec("torch")) and torch.origin:
        folders.append(str(Path(torch.origin).parents[1]))
    return [folder for folder in sys.path if folder in folders]


class Packages:
    """A private worker's sandboxes can all read `shelf`, so it gets only a reference's binaries."""

    def __init__(self, shelf: Path | None, *, is_kernel: bool) -> None:
        self.shelf, self.is_kernel = shelf, is_kernel
        # By their paths in the sandbox's folder: what is sent, and what it can read in place.
        self.files: dict[str, bytes] = {}
        self.links: dict[str, str] = {}
        # The names of compiled libraries that cannot travel.
        self.left: list[str] = []
        self._seen = set(_PROVIDED)

    def add(self, module: str, *, is_direct: bool = True) -> None:
        name = module.partition(".")[0]
        if name in self._seen:
            return
        places = _places_of(name)
        installed = all(map(_is_installed, places))
        if installed and not is_direct:
            return
        self._seen.add(name)
        if installed and self.shelf:
            # Under the sandbox's folder it counts as submitted code, whose lines are quoted.
            self.links |= {place.name: str(place) for place in places if len(places) == 1}
            return
        files = dict(file for place in reversed(places) for file in _files_in(place, name))
        if installed and not _can_be_sent(list(files.values())):
            return
        # Many a package looks up its own version as it is imported.
        for found in importlib.metadata.distributions(name=name) if files else ():
            facts = f"Name: {name}\nVersion: {found.version}\n"
            self.files.setdefault(f"{name}.dist-info/METADATA", facts.encode())
        for relative, path in sorted(files.items()):
            self._add_file(relative, path)
            if path.suffix == ".py" and not installed:
                self.add_imports(path.read_text(encoding="utf-8-sig", errors="replace"))

    def add_imports(self, source: str, *, is_direct: bool = False) -> None:
        for name in sorted(imports_in(source)):
            self.add(name, is_direct=is_direct)

    def archive(self) -> bytes:
        written = io.BytesIO()
        with zipfile.ZipFile(written, "w") as archive:
            for name, data in self.files.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return written.getvalue()

    def _add_file(self, relative: str, path: Path) -> None:
        is_code = _is_code(path)
        if self.shelf is None:
            if path.suffix in _SENT_TO_A_SERVICE:
                self.files[relative] = path.read_bytes()
            elif _is_binary(path):
                self.left.append(path.name.partition(".")[0])
            return
        shelved, size = self.shelf / relative, path.stat().st_size
        if _is_binary(path) or (self.is_kernel and (is_code or size <= _MOST_DATA_BYTES_SHELVED)):
            shelved.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, shelved)
        if shelved.exists():
            self.links[relative] = str(shelved)
        elif is_code or size <= _MOST_DATA_BYTES_SENT:
            self.files[relative] = path.read_bytes()


def _places_of(name: str) -> list[Path]:
    """A package's folders or a module's file. None for the standard library, or one not found."""
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)
    if spec is None:
        return []
    found = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
    standard = sysconfig.get_path("stdlib")
    places = [Path(place).absolute() for place in found if os.path.exists(place)]
    return [place for place in places if _is_installed(place) or not place.is_relative_to(standard)]


def _is_installed(place: Path) -> bool:
    return str(place.parent) in site_folders()


def _is_binary(path: Path) -> bool:
    return ".so" in path.suffixes


def _is_code(path: Path) -> bool:
    return path.suffix in _SOURCES or _is_binary(path)


def _can_be_sent(files: list[Path]) -> bool:
    size = sum(file.stat().st_size for file in files if file.suffix in _SENT_TO_A_SERVICE)
    return size <= _MOST_INSTALLED_BYTES_SENT and not any(map(_is_binary, files))


def _files_in(place: Path, name: str) -> Iterator[tuple[str, Path]]:
    """Nothing hidden, no virtual environment, and no link but to code."""
    if place.is_file():
        yield name + "".join(place.suffixes), place
    for folder, inner, files in os.walk(place):
        inner[:] = [
            part
            for part in inner
            if not part.startswith((".", "__pycache__"))
            and not Path(folder, part, "pyvenv.cfg").exists()
        ]
        within = Path(folder).relative_to(place)
        # Python takes any folder for a package, such as one of logs that has a library's name.
        has_data = any((place / one / "__init__.py").exists() for one in (within, *within.parents))
        for file in files:
            path = Path(folder, file)
            is_wanted = _is_code(path.resolve()) or (has_data and not path.is_symlink())
            if is_wanted and path.is_file() and not file.startswith("."):
                yield f"{name}/{(within / file).as_posix()}", path
