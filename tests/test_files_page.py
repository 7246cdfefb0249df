"""The commands of docs/files.md, as written, and what `submit` makes of the same files."""

import gzip
import json
import os
import re
import subprocess
import sys

from harness import ASSAY, ROOT, assay, elementwise, task
from problems import TRITON_HOST, TRITON_KERNEL, sol_problem, solution, write
from tables import as_csv, as_lines, as_parquet


def test_the_commands_of_the_page(tmp_path):
    reference, kernel = task(), elementwise("x * 2")
    reply = f"Here it is.\n```python\n{kernel}```\n"
    files = {
        "runs/mine/level_1_problem_19_sample_0_kernel.py": kernel.encode(),
        "KernelBench/level1/19_Double.py": reference.encode(),
        "kernels.parquet": as_parquet(
            [{"task_id": "k", "reference_code": reference, "kernel_code": kernel}]
        ),
        "log.csv.gz": gzip.compress(as_csv([{"name": "n", "prompt": reference, "reply": reply}])),
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    sol_problem(tmp_path / "problems/rmsnorm")
    sources = {"main.py": TRITON_HOST, "kernels/rows.py": TRITON_KERNEL}
    write(tmp_path / "solution.json", solution("rows", sources, "main.py::launch"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    folders = [str(ASSAY.parent), os.path.dirname(sys.executable), os.environ["PATH"]]
    environment = os.environ | {"PATH": ":".join(folders)}

    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/files.md").read_text(), re.DOTALL)
    for command in "".join(blocks).splitlines():
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        run = subprocess.run(["bash", "-o", "pipefail", "-c", command], **options)
        assert run.returncode == 0, command + run.stdout + run.stderr
        assert re.search(r"Kernel Assay accepts +1\b", run.stdout + run.stderr), command

    assert json.loads((tmp_path / "eval_results.json").read_text())["19"][0]["compiled"]
    assert '"PASSED"' in (tmp_path / "traces.jsonl").read_text()
    assert '"k",,pass' in (tmp_path / "verdicts.csv").read_text()
    assert '<testcase name="k"' in (tmp_path / "verdicts.xml").read_text()


def test_standard_input_is_queued_whole_or_not_at_all(service):
    rows = [{"id": i, "reference": "r", "candidate": f"{i}" * 50_000} for i in range(50)]
    text = as_lines(rows).decode()
    command = ("submit", "-", "--server", service.address, "--key", "k")
    assert assay(*command, input=text[:-9]).returncode == 2
    assert service.status()["batches"] == []
    first, again = (assay(*command, input=text).stdout for _ in range(2))
    assert first == again
    assert first.startswith("Submitted 50 kernels")


def test_replay_finds_its_pair_in_another_layout(tmp_path):
    rows = [{"level_id": 1, "task_id": 2, "ref_code": task(), "custom_code": "def ("}]
    (tmp_path / "pairs.csv").write_bytes(as_csv(rows))
    verdict = {"id": "level_1_problem_2_sample_0", "outcome": "fail", "seed": "1", "device": "cpu"}
    (tmp_path / "v.jsonl").write_bytes(as_lines([verdict | {"halt": {"outcome": "fail"}}]))
    run = assay("replay", "v.jsonl", verdict["id"], "--pairs", "pairs.csv", cwd=tmp_path)
    assert run.returncode == 1, run.stderr
    assert "def (" in (tmp_path / "replay_level_1_problem_2_sample_0.py").read_text()
