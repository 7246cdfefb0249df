"""Compiles for an H100 through the runner's cache for Triton, which needs no card."""

import json
import os
import subprocess

from harness import RUNNER, runners_python

PROGRAM = """
import json, sys
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

if sys.argv[2] == "ours":
    sys.path.insert(0, sys.argv[1])
    from assay_runner.languages.triton import cache
    cache.install()

@triton.jit
def fill(x, VALUE: tl.constexpr):
    tl.store(x + tl.arange(0, 32), VALUE)

hits, code = [], []
triton.knobs.compilation.listener = lambda cache_hit, **_: hits.append(cache_hit)
for value in (1.0, 2.0):
    source = triton.compiler.ASTSource(fill, {"x": "*fp32", "VALUE": "constexpr"}, {"VALUE": value})
    forms = triton.compile(source, GPUTarget("cuda", 90, 32)).asm
    code.append(forms | {"cubin": forms["cubin"].hex()})
print(json.dumps({"hits": hits, "code": code}))
"""


def test_it_gives_tritons_own_code_and_serves_a_restarted_process(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)

    def compile_with(cache):
        command = [runners_python(), "-IB", program, RUNNER.parent, cache]
        environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path / cache)}
        return json.loads(subprocess.check_output(command, env=environment))

    theirs, first, second = map(compile_with, ("tritons", "ours", "ours"))
    assert (first["hits"], second["hits"]) == ([False, False], [True, True])
    assert first["code"] == second["code"] == theirs["code"]
    assert first["code"][0]["cubin"] != first["code"][1]["cubin"]
