"""Tells whether an extension means the same against the lean headers as against PyTorch's own.

It does if it cannot change what the omitted text says, and uses no name that the text declares.
Any doubt costs only time, since the extension is then built in the usual way.
"""

import collections
import functools
import inspect
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from assay_runner.languages.cuda import lean_headers

# Others may define macros, add headers, or make errors of warnings.
_PLAIN_FLAG = re.compile(
    r"-O\w*|-[gGvw]|-+(?:use_fast_math|lineinfo|expt-[\w-]+|extended-lambda)|-std=c\+\+(?:17|20)"
    r"|-f(?:fast-math|openmp|PIC|unroll-loops)|-m(?:arch|tune)=\S+|-Xcompiler|-Xptxas"
    r"|-+(?:arch|code|gencode|maxrregcount|ptxas-options|Xptxas|fmad|ftz|prec-\w+)(?:=\S+)?"
    r"|arch=\S+|sm_\w+|\d+"
)
# These are known to get on with all of PyTorch's.
_PLAIN_HEADER = re.compile(
    r"<(?:\w+|(?:ATen|c10|torch|pybind11|cub|cuda|thrust|cooperative_groups)/\S+"
    r"|(?:cu\w*|device_\w+|vector_\w+|cooperative_groups|mma|math\w*"
    r"|std\w+|assert|float|limits|string|omp)\.h)>"
)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*(.*?)[ \t\r]*$", re.MULTILINE)
_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|//[^\n]*|/\*(?s:.*?)\*/""")
_LITERAL = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""")
_WORD = re.compile(r"[A-Za-z_]\w*")
_UNQUALIFIED = r"(?<![\w.])(?<!->)(?<!::)([A-Za-z_]\w*)"
_CALLED = re.compile(_UNQUALIFIED + r"\s*(?:<[^<>;]*>\s*)?\(")
_OPENED = re.compile(r"\bnamespace\s+([\w:= ]+)")

_DIRECTIVE = re.compile(r"^#(?:(?:define|undef) (\w+))?.*", re.MULTILINE)
_NAMESPACE = re.compile(r"(\binline\s+)?\bnamespace\b\s*([\w:]*)[^;]*$")
# Its names belong to the scope around it.
_OPEN_BLOCK = re.compile(r"(?:\bextern|\benum\b(?!\s+(?:class|struct)\b)[^;()]*)\s*$")
_ASIDE = re.compile(
    r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|\btemplate\s*<[^<>]*>|\bfinal\b"
)
_FUNCTION_POINTER = re.compile(r"\(\s*\*\s*(\w+)\s*\)")
_PARAMETERS = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
# What `torch` takes from `at` or `c10` by name, it has from there anyway.
_DECLARATOR = re.compile(
    _UNQUALIFIED + r"\s*(?:[;=,(\[]|:(?!:))|\busing (?!at::\w+;|c10::\w+;)[\w:]*::(\w+);"
)
_BINDINGS_FOLLOW = "assay_bindings_follow;"

_MACROS = "#"
# A call finds a function in these through its arguments. `torch` also holds the others' names.
_PYTORCHS = frozenset(("torch", "at", "c10"))

# The names in each namespace, and under _MACROS those of macros.
Names = dict[str, set[str]]


def leaves_headers_alone(sources: Iterable[str], flags: Iterable[str]) -> bool:
    """Whether every header is a known one, and is read before any of the extension's own code."""
    return all(_PLAIN_FLAG.fullmatch(word) for flag in flags for word in flag.split()) and all(
        map(_includes_come_first, sources)
    )


def uses_omitted_name(sources: dict[Path, str], lean_folder: Path) -> bool:
    core, _, bindings = _preprocessed(lean_folder).partition(_BINDINGS_FOLLOW)
    in_core, in_bindings, usual = _declared(core), _declared(bindings), _declared(_usual_text())
    for path, text in sources.items():
        has_bindings = path.suffix != ".cu" or lean_headers.cuda_has_bindings(sources)
        for scope, names in _looked_up(text, usual).items():
            lean = in_core[scope] | in_bindings[scope] if has_bindings else in_core[scope]
            if names & (usual[scope] ^ lean):
                return True
    return False


def is_in_usual_headers(word: str) -> bool:
    return re.search(rf"\b{word}\b", _usual_text()) is not None


def _includes_come_first(source: str) -> bool:
    parts = _INCLUDE.split(_without_comments(source))
    read: set[str] = set()
    code_began = False
    for before, header in zip(parts[::2], parts[1::2], strict=False):
        code_began |= bool(before.strip())
        if not _PLAIN_HEADER.fullmatch(header) or (code_began and header not in read):
            return False
        read.add(header)
    return True


def _without_comments(source: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", source)


def _looked_up(source: str, scopes: Iterable[str]) -> Names:
    """For each scope that the source can reach without naming it, the names that it may seek."""
    code = _LITERAL.sub(" ", _INCLUDE.sub("", _without_comments(source)))
    opened = set(_WORD.findall(" ".join(_OPENED.findall(code))))
    if opened & _PYTORCHS:
        opened |= _PYTORCHS
    sought = {scope: set(_CALLED.findall(code)) for scope in _PYTORCHS}
    for scope in scopes:
        if opened.issuperset(_WORD.findall(scope)):
            sought[scope] = set(re.findall(_UNQUALIFIED, code))
    # Without its own, this would find the namesake in `at`.
    sought["torch"] |= set(re.findall(r"\btorch::(\w+)", code))
    return sought | {_MACROS: set(_WORD.findall(code))}


@functools.cache
def _declared(preprocessed: str) -> Names:
    """It errs towards more: a name that is only used in an initialiser may be among them."""
    texts = collections.defaultdict(list)
    # None stands for a class or a body.
    scopes: list[str | None] = [""]
    parts = re.split(r"([{}])", _LITERAL.sub(" ", _DIRECTIVE.sub("", preprocessed)))
    for text, brace in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if (scope := scopes[-1]) is not None:
            texts[scope].append(text)
        if brace == "{":
            scopes.append(None if scope is None else _scope_after(text.rpartition(";")[2], scope))
        elif brace == "}" and len(scopes) > 1:
            scopes.pop()
    names: Names = collections.defaultdict(set)
    for scope, pieces in texts.items():
        text = _PARAMETERS.sub(
            ";", _FUNCTION_POINTER.sub(r" \1", _ASIDE.sub(" ", ";".join(pieces)))
        )
        names[scope] |= {own or taken for own, taken in _DECLARATOR.findall(text)}
        while scope:
            scope, _, inner = scope.rpartition("::")
            names[scope].add(inner)
    names[_MACROS] = set(_DIRECTIVE.findall(preprocessed))
    return names


def _scope_after(heading: str, outer: str) -> str | None:
    if namespace := _NAMESPACE.search(heading):
        return outer if namespace[1] else f"{outer}::{namespace[2]}".strip(":")
    return outer if _OPEN_BLOCK.search(heading) else None


@functools.cache
def _usual_text() -> str:
    return _preprocessed(None)


def _standard() -> str:
    """The one that PyTorch builds extensions with, which decides what system headers declare."""
    builder = sys.modules["torch.utils.cpp_extension"]._write_ninja_file_to_build_library
    return str(re.findall(r"-std=c\+\+\d+", inspect.getsource(builder))[0])


def _preprocessed(lean_folder: Path | None) -> str:
    """With the definitions of macros."""
    folders = [
        lean_headers.USUAL_FOLDER,
        f"{lean_headers.USUAL_FOLDER}/torch/csrc/api/include",
        sysconfig.get_path("include"),
    ]
    flags = [f"-isystem{folder}" for folder in folders]
    if lean_folder:
        flags += [f"-I{lean_folder}", lean_headers.FLAG]
    return subprocess.run(
        [os.environ.get("CXX", "c++"), _standard(), "-E", "-dD", "-P", "-xc++", *flags, "-"],
        input=f"#include <torch/all.h>\n{_BINDINGS_FOLLOW}\n#include <torch/python.h>\n",
        capture_output=True,
        text=True,
        errors="replace",
        check=True,
    ).stdout
