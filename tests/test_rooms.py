"""The build refuses an include that goes against the order of the rooms."""

import re
import subprocess

import pytest

from harness import ASSAY, ROOT


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("coordinator/a.cc", "store/b.h", ""),
        ("store/a_test.cc", "coordinator/b.h", ""),
        ("store/a.cc", "coordinator/b.h", "services/coordinator is not below services/store"),
        ("coordinator/a.h", "dashboard/b.h", "is not below services/coordinator"),
        ("coordinator/access/a.h", "coordinator/queue/b.h", "is not below"),
        ("attic/a.cc", "base/b.h", "is in no room"),
    ],
)
def test_includes_only_point_down(tmp_path, file, header, complaint):
    for name, text in ((file, f'#include "{header}"\n'), (header, "")):
        (tmp_path / "services" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "services" / name).write_text(text)
    command = ["cmake", "-P", ROOT / "cmake/Rooms.cmake"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert bool(run.returncode) == bool(complaint), run.stderr
    assert complaint in " ".join(run.stderr.split())


def test_the_command_is_not_built_without_that_check():
    graph = (ASSAY.parent.parent / "build.ninja").read_text()
    assert "rooms" in re.search(r"(?m)^build bin/assay: .*", graph)[0].split()


def test_only_the_store_runs_sql():
    sources = [p for p in ROOT.glob("services/**/*.[ch]*") if not re.search("_test|^test_", p.name)]
    running = re.compile(rb"SQLite::|[dD]atabase_?(\.|->)(Query|Execute|Numbers)\(")
    rooms = {p.relative_to(ROOT).parts[1] for p in sources if running.search(p.read_bytes())}
    assert rooms == {"store"}
