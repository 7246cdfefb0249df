"""Which of a package's files leave the machine when a function is audited through a Client."""

import ast
import base64
import importlib
import io
import sys
import zipfile

import pytest

from kernel_assay._functions.pair import Sides

KERNEL = "def kernel(x):\n    return x\n"
# Beside every kernel below, and used by none.
UNUSED = {
    "own/keys.py": "import beside\nTOKEN = 'secret'\n",
    "own/credentials.json": '"secret"',
    "own/unreleased.cu": "// secret",
    "own/runs/last.json": '"secret"',
    "own/tests/test_all.py": "'secret'",
    "beside.py": "'secret'",
}


def files_in(text):
    [call] = (node.value for node in ast.parse(text).body if "Bundle" in ast.unparse(node))
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(ast.literal_eval(call.args[1].value)[0])))
    return {name for name in archive.namelist() if name[0] != "." and name[-1] != "/"}


@pytest.fixture
def written(tmp_path, monkeypatch):
    def write(files):
        for name, text in ({"own/__init__.py": ""} | UNUSED | files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        importlib.import_module("own.keys")  # As the caller's program may have.
        return importlib.import_module("own.ops")

    yield write
    for name in [name for name in sys.modules if name.split(".")[0] in ("own", "beside", "near")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("code", "needed"),
    [
        ("", {}),
        ("from . import a", {"own/a.py": "from .b.c import d", "own/b/c.py": "d = 1"}),
        ("import near.a", {"near/__init__.py": "", "near/a.py": "import own.a", "own/a.py": ""}),
        ("def later():\n    from .a import b", {"own/a.py": "def broken(:"}),
        ("from .a import *", {"own/a/__init__.py": "__all__ = ['b']", "own/a/b.py": ""}),
        ("import own as it\nlazy = lambda: it.a.b()", {"own/a.py": ""}),
        ("import importlib\nimportlib.import_module('.a', 'own')", {"own/a.py": ""}),
        ("if __name__ == '__main__':\n    from . import keys", {}),
        ("import typing\nif typing.TYPE_CHECKING:\n    from . import keys", {}),
        (
            "SOURCES = ['src/a.cu']",
            {"own/src/a.cu": '#include "b.cuh"', "own/inc/b.cuh": "#include <c.h>", "own/c.h": ""},
        ),
        ("import torch\nn = 1\nFILE = 'tuned', f'n={n}.json'", {"own/tuned/n=2.json": ""}),
        ("import torch\nFILE = 'tuned.json'", {"own/tuned.json": ""}),
        ("import torch\nn = 1\nFILES = '*.json', f'{n}.json', '.json'", {}),
        ("from . import cloud", {"own/cloud.py": "FILE = 'credentials.json'"}),
    ],
)
def test_only_what_the_kernel_imports_or_names_is_sent(written, code, needed):
    ops = written({"own/ops.py": f"{code}\n{KERNEL}"} | needed)
    pair = Sides(ops.kernel, abs, list, None, None).pair
    assert files_in(pair.candidate) == {"own/__init__.py", "own/ops.py", *needed}
    assert files_in(pair.reference) == set()


def test_a_reference_in_the_same_package_stays_on_its_own_side(written):
    ops = written({"own/ops.py": KERNEL, "own/naive.py": KERNEL})
    pair = Sides(ops.kernel, importlib.import_module("own.naive").kernel, list, None, None).pair
    assert files_in(pair.candidate) == {"own/__init__.py", "own/ops.py"}
    assert files_in(pair.reference) == {"own/__init__.py", "own/naive.py"}


def test_a_package_that_lists_its_modules_brings_those_that_it_loaded(written):
    listing = "import pkgutil\nfor one in pkgutil.iter_modules(__path__):\n"
    listing += "    __import__(f'{__name__}.{one.name}')"
    needed = {"own/all/__init__.py": listing, "own/all/a.py": ""}
    ops = written({"own/ops.py": f"from . import all\n{KERNEL}"} | needed)
    sent = files_in(Sides(ops.kernel, abs, list, None, None).pair.candidate)
    assert sent == {"own/__init__.py", "own/ops.py", *needed}
