"""Finds the files that one side of an audit imports, and gets them to its sandbox."""

import abc
import importlib.metadata
import importlib.util
import io
import itertools
import linecache
import os
import re
import shutil
import site
import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path, PurePosixPath

from . import mentions

# Every worker has its own.
_PROVIDED = {"torch", "triton", "numpy", "kernel_assay", "__main__", "cuda", "tvm", "tvm_ffi"}
# So has one that says so, which an import in the pair's text asks for.
LANGUAGES = {"tilelang", "cutlass", "helion", "cupy"}
_SOURCES = {".py", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inl", ".ptx"}
# Tuned configurations are kept as JSON.
_SENT_TO_A_SERVICE = {*_SOURCES, ".json"}
_MOST_INSTALLED_BYTES_SENT = 12 << 20
_MOST_DATA_BYTES_SENT = 1 << 20
_MOST_DATA_BYTES_SHELVED = 64 << 20
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +(\w[\w., ]*))", re.MULTILINE)
_UNCONDITIONAL_IMPORT = re.compile(r"^(?:import|from) +(\w+)", re.MULTILINE)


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


class Packages(abc.ABC):
    """What one side's sandbox gets."""

    shelf: Path | None = None

    def __init__(self, *, is_kernel: bool) -> None:
        self.is_kernel = is_kernel
        # By their paths in the sandbox's folder: what is sent, and what it can read in place.
        self.files: dict[str, bytes] = {}
        self.links: dict[str, str] = {}
        # The names of compiled libraries that cannot travel.
        self.left: list[str] = []
        self.languages: set[str] = set()
        # Where each package that it gets lies on this machine.
        self.places: dict[str, list[Path]] = {}

    def add(self, module: str) -> None:
        """One that the value which is sent names."""
        if (name := module.partition(".")[0]) in LANGUAGES:
            self.languages.add(name)
        elif name not in _PROVIDED and (file := getattr(sys.modules.get(module), "__file__", "")):
            source = "".join(linecache.getlines(file))
            self.languages |= LANGUAGES.intersection(_UNCONDITIONAL_IMPORT.findall(source))
        self._add(module, is_direct=True)

    @abc.abstractmethod
    def _add(self, module: str, *, is_direct: bool) -> None: ...

    def add_definition(self, text: str, package: str) -> None:
        for module in sorted(mentions.in_python(text, package).modules):
            self.add(module)

    def archive(self) -> bytes:
        written = io.BytesIO()
        with zipfile.ZipFile(written, "w") as archive:
            for name, data in self.files.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return written.getvalue()

    def _add_version(self, name: str) -> None:
        """Many a package looks up its own as it is imported."""
        for found in importlib.metadata.distributions(name=name):
            facts = f"Name: {name}\nVersion: {found.version}\n"
            self.files.setdefault(f"{name}.dist-info/METADATA", facts.encode())


class Shelved(Packages):
    """Whole packages, for a private worker.

    Its sandboxes can all read `shelf`, so of a reference that gets only the binaries.
    """

    shelf: Path

    def __init__(self, shelf: Path, *, is_kernel: bool) -> None:
        super().__init__(is_kernel=is_kernel)
        self.shelf = shelf
        self._seen = _PROVIDED | LANGUAGES

    def _add(self, module: str, *, is_direct: bool) -> None:
        name = module.partition(".")[0]
        if name in self._seen:
            return
        places = _places_of(name)
        installed = all(map(_is_installed, places))
        if installed and not is_direct:
            return
        self._seen.add(name)
        self.places[name] = places
        if installed:
            # Under the sandbox's folder it counts as submitted code, whose lines are quoted.
            self.links |= {place.name: str(place) for place in places if len(places) == 1}
            return
        self._add_version(name)
        for relative, path in sorted(_files_of(name, places).items()):
            self._add_file(relative, path)
            if path.suffix == ".py":
                for other in sorted(imports_in(path.read_text("utf-8-sig", "replace"))):
                    self._add(other, is_direct=False)

    def _add_file(self, relative: str, path: Path) -> None:
        is_code = _is_code(path)
        shelved, size = self.shelf / relative, path.stat().st_size
        if _is_binary(path) or (self.is_kernel and (is_code or size <= _MOST_DATA_BYTES_SHELVED)):
            shelved.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, shelved)
        if shelved.exists():
            self.links[relative] = str(shelved)
        elif is_code or size <= _MOST_DATA_BYTES_SENT:
            self.files[relative] = path.read_bytes()


class Sent(Packages):
    """For a service, which others can read: only what is imported, and the files that it names."""

    def __init__(self, *, is_kernel: bool) -> None:
        super().__init__(is_kernel=is_kernel)
        self._opened = _PROVIDED | LANGUAGES
        self._imported: set[str] = set()
        # The files of the opened packages that have not been taken, and their folders.
        self._others: dict[str, Path] = {}
        self._folders: set[str] = set()
        # Of each source that is sent: its folder, what it mentions, and whether that may be data.
        self._read: list[tuple[PurePosixPath | None, mentions.Mentions, bool]] = []

    def _add(self, module: str, *, is_direct: bool) -> None:
        pending = [(module, is_direct)]
        while pending:
            module, is_direct = pending.pop()
            self._open(module.partition(".")[0], is_direct)
            for stem in itertools.accumulate(module.split("."), "{}/{}".format):
                if stem.partition("/")[0] in self._opened and stem not in self._imported:
                    self._imported.add(stem)
                    pending += ((other, False) for other in self._import(stem))

    def add_definition(self, text: str, package: str) -> None:
        super().add_definition(text, package)
        self._read.append((None, mentions.in_python(text, package), True))

    def archive(self) -> bytes:
        words = {word for _, found, _ in self._read for word in found.words}
        # The list grows with the headers that are found.
        for home, found, may_name_data in self._read:
            for relative in [name for name in self._others if not name.endswith(".py")]:
                file = PurePosixPath(relative)
                if file.suffix == ".json" and not may_name_data:
                    continue
                if mentions.names_file(found, home or PurePosixPath(file.parts[0]), file, words):
                    self._take(relative)
        return super().archive()

    def _open(self, name: str, is_direct: bool) -> None:
        if name in self._opened:
            return
        places = _places_of(name)
        installed = all(map(_is_installed, places))
        if installed and not is_direct:
            return
        self._opened.add(name)
        self.places[name] = places
        files = _files_of(name, places)
        if not files or (installed and not _can_be_sent(list(files.values()))):
            return
        self._add_version(name)
        for relative, path in files.items():
            if path.suffix in _SENT_TO_A_SERVICE or _is_binary(path):
                self._others[relative] = path
                self._folders.update(map(str, PurePosixPath(relative).parents))

    def _import(self, stem: str) -> list[str]:
        """Returns what the module imports in turn."""
        if stem in self._folders:
            self.files[f"{stem}/"] = b""  # A package needs no __init__.py.
        names = (f"{stem}.py", f"{stem}/__init__.py", *(stem + one for one in EXTENSION_SUFFIXES))
        taken = (self._take(name) for name in names if name in self._others)
        return sorted(module for found in taken for module in found.modules)

    def _take(self, relative: str) -> mentions.Mentions:
        path, home = self._others.pop(relative), PurePosixPath(relative).parent
        if _is_binary(path):
            self.left.append(path.name.partition(".")[0])
            return mentions.Mentions()
        data = self.files[relative] = path.read_bytes()
        if path.suffix == ".py":
            found = mentions.in_python(data, ".".join(home.parts))
        else:
            found = mentions.in_c(data.decode(errors="replace"))
        roots = {module.partition(".")[0] for module in found.modules}
        self._read.append((home, found, bool(roots & {"torch", "triton"})))
        return found


class InPlace(Packages):
    """For a script on this machine: the packages that `audited` got, as they will be then."""

    def __init__(self, audited: Packages) -> None:
        super().__init__(is_kernel=audited.is_kernel)
        self.places = audited.places
        alone = (places[0] for places in self.places.values() if len(places) == 1)
        self.links = {place.name: str(place) for place in alone}

    def _add(self, module: str, *, is_direct: bool) -> None:
        pass


def _files_of(name: str, places: list[Path]) -> dict[str, Path]:
    return dict(file for place in reversed(places) for file in _files_in(place, name))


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
