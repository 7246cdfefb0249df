"""The manual's length, links and generated page, and the commands of docs/audit.md.

The other guides are run by test_nightly.py, client/test_client_audits.py and the tests in gdn/.
"""

import os
import re
import subprocess
import sys

from client.wire import compile_protocol
from harness import ASSAY, ROOT
from manual import blocks, commands

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!http)(\S+?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_it_has_under_18000_words():
    assert sum(len(page.read_text().split()) for page in PAGES) < 18_000


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} <= {target for target, _ in links(readme)}


def test_the_reference_is_current(tmp_path):
    fresh = tmp_path / "reference.md"
    generator = [sys.executable, ROOT / "scripts/reference.py"]
    subprocess.run([*generator, "--assay", ASSAY, "--output", fresh], check=True)
    assert (ROOT / "docs/reference.md").read_text() == fresh.read_text(), "run scripts/reference.py"


def test_every_check_has_its_probes_described():
    def ids(page):
        return set(re.findall(r"(?m)^- \*\*([A-Z]+-\d+)", (ROOT / "docs" / page).read_text()))

    assert ids("gates.md") == ids("reference.md") != set()


def test_the_guide_finds_shrinks_and_clears_a_fault(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    runs = [subprocess.run(line, shell=True, **options) for line in commands("audit", "From files")]
    assert [run.returncode for run in runs] == [1, 1, 1, 0, 0], [run.stderr for run in runs]
    audit, show, _replay, _sound, contract = (run.stdout for run in runs)
    assert "EXC-01" in audit
    assert "expected nan" in show
    assert "triton.jit" in (tmp_path / "replay_drops_nan.py").read_text()
    assert "CONTRACT = {" in contract


def test_the_guides_test_fails_with_the_shrunk_case(tmp_path):
    compile_protocol(ROOT / "client/src/kernel_assay/protocol.binpb", "audit_service.proto")
    example, test = blocks("audit", "python", "From Python")
    definitions = example.split("\nprint(")[0]
    (tmp_path / "test_relu.py").write_text(f"{definitions}\n{test}")
    variables = {"PYTHONPATH": str(ROOT / "client/src"), "ASSAY_COMMAND": str(ASSAY)}
    command = [sys.executable, "-m", "pytest", "-p", "kernel_assay._pytest_plugin"]
    options = {"cwd": tmp_path, "env": os.environ | variables, "capture_output": True, "text": True}
    run = subprocess.run(command, **options)
    assert run.returncode == 1, run.stdout + run.stderr
    assert "Smallest case found: EXC-01/" in run.stdout
