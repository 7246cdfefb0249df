"""`assay mcp`, driven by the SDK's own client."""

import json
import os
import re
import subprocess
import sys

import pytest

from harness import ASSAY, ROOT, task, wait_for
from kernel_assay import Client
from service import UNPARSABLE
from trainers import ENVIRONMENT, PYTHON, needs_trainers, run_program

PATH = f"{ASSAY.parent}:{PYTHON.parent}:{os.environ['PATH']}"
RELU = {"task_path": f"{ROOT}/examples/relu/reference.py"}


def session(calls, *flags, folder, **more):
    page = re.search(r"```json\n(.*)", (ROOT / "docs/python.md").read_text())[1]
    server = json.loads(page)["mcpServers"]["kernel-assay"] | {"cwd": str(folder)}
    server["args"] += flags
    return run_program("use_mcp", {"server": server, "calls": calls, **more}, PATH=PATH)


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    (folder / "--kernel.py").write_text((ROOT / "examples/relu/drops_nan.py").read_text())
    (folder / "json.py").write_text("raise SystemExit('generated code was imported')")
    calls = {
        "audit": ("audit_kernel", RELU | {"kernel_path": "--kernel.py", "seed": "5"}),
        "whole": ("explain_finding", {"audit": 1}),
        "check": ("explain_finding", {"audit": 1, "check": "exc-01", "shrink": True}),
        "contract": ("show_contract", {"task_source": task()}),
        "no kernel": ("audit_kernel", RELU),
        "no file": ("audit_kernel", {"task_path": "absent.py", "kernel_source": UNPARSABLE}),
        "a folder": ("audit_kernel", RELU | {"kernel_path": "."}),
        "bad seed": ("audit_kernel", RELU | {"kernel_source": UNPARSABLE, "seed": "x"}),
        "NUL": ("show_contract", {"task_path": "a\0b"}),
        "no audit": ("explain_finding", {"audit": 99}),
        "no check": ("explain_finding", {"audit": 1, "check": ".*"}),
    }
    return session(calls, "--device", "cpu", "--jobs", "1", folder=folder)


@needs_trainers
def test_an_agent_audits_a_kernel_and_learns_why_it_fails(told):
    audit = told["audit"]
    assert (audit["error"], audit["outcome"], audit["seed"]) == (False, "fail", "5")
    assert (audit["checks"]["EXC-01"], audit["checks"]["CMP-01"]) == ("fail", "pass")
    assert "expected nan" in audit["feedback"]
    assert "CMP-01" in told["whole"]["text"]
    assert "assay replay" not in told["whole"]["text"]
    check = told["check"]["text"]
    assert "CMP-01" not in check
    for words in ("1 of 4096 elements", "smallest case found", "The script is saved as /"):
        assert words in check


@needs_trainers
def test_it_shows_a_contract(told):
    names = {}
    exec(told["contract"]["text"], names)
    assert "float32" in names["CONTRACT"]["inputs"]["x"]["dtypes"]


@needs_trainers
def test_the_page_names_each_tool_and_argument(told):
    page = (ROOT / "docs/python.md").read_text()
    assert len(told["tools"]) == 3
    for tool, schema in told["tools"].items():
        row = re.search(rf"(?m)^\| `{tool}` \|(.*?)\|", page)[1]
        assert set(re.findall(r"`(\w+)`", row)) == set(schema["properties"])


@needs_trainers
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("no kernel", "give either kernel_path or kernel_source"),
        ("no file", "absent.py"),
        ("a folder", "is not a file"),
        ("bad seed", "is not a whole number"),
        ("NUL", "NUL"),
        ("no audit", "there is no audit 99"),
        ("no check", "has no check"),
    ],
)
def test_bad_input_is_a_tools_error(told, call, cause):
    assert told[call]["error"]
    assert cause in told[call]["text"]


@needs_trainers
def test_on_a_service_a_cancelled_call_cancels_its_batch(service, worker, meanwhile, tmp_path):
    calls = {
        "cancelled": ("audit_kernel", RELU | {"kernel_source": "right"}),
        "audit": ("audit_kernel", RELU | {"kernel_source": "wrong"}),
        "check": ("explain_finding", {"audit": 2, "check": "EXC-01"}),
    }

    def judge_the_second():
        wait_for(lambda: service.query("SELECT 1 FROM verdicts"))
        worker.judge(1)

    meanwhile(judge_the_second)
    told = session(calls, "--server", service.address, folder=tmp_path, address=service.address)
    assert told["cancelled"] is True
    assert told["audit"]["outcome"] == "fail"
    assert "it is off" in told["check"]["text"]


@needs_trainers
@pytest.mark.parametrize("ending", ["leave", "terminate", "kill"])
def test_an_audit_ends_with_the_server(service, closing, tmp_path, ending):
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}}
    greeting["clientInfo"] = {"name": "test", "version": "1"}
    call = {"name": "audit_kernel", "arguments": RELU | {"kernel_source": "right"}}
    with subprocess.Popen(
        [ASSAY, "mcp", "--server", service.address],
        env=os.environ | ENVIRONMENT | {"PATH": PATH, "TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=greeting)
        assert "result" in json.loads(server.stdout.readline())
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=call | {"_meta": {"progressToken": 1}})
        client = closing(Client(service.address))
        [batch] = wait_for(client.batches)
        assert json.loads(server.stdout.readline())["method"] == "notifications/progress"
        server.stdin.close() if ending == "leave" else getattr(server, ending)()
        assert client.results(batch.batch_id, deadline_seconds=120)[0].cancelled
    assert len(list(tmp_path.glob("kernel_assay.*"))) == (ending == "kill")


def test_it_says_what_to_install(tmp_path):
    (tmp_path / "mcp.py").write_text("raise ImportError")
    run = subprocess.run(
        [ASSAY, "mcp", "--python", sys.executable],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}/client/src"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout) == (2, "")
    assert "pip install 'kernel-assay[mcp]'" in run.stderr
