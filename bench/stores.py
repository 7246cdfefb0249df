"""Lists and serves a database that a benchmark reads."""

import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from common import InputError, Json, ServiceError


class Serving(NamedTuple):
    address: str
    site: str
    process_id: int

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process_id}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def batches_in(assay: str, database: Path) -> list[Json]:
    """Oldest first."""
    command = [assay, "batches", "--db", str(database), "--limit", "1000000", "--format", "json"]
    listing = subprocess.run(command, capture_output=True, text=True)
    if not listing.stdout:
        raise InputError(listing.stderr.strip() or f"{database} has no batches")
    return [json.loads(line) for line in reversed(listing.stdout.splitlines())]


@contextlib.contextmanager
def coordinator(assay: str, database: Path) -> Iterator[Serving]:
    addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command = [assay, "coordinator", "--db", str(database), *addresses]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            for line in process.stderr or ():
                log += line
                if "listening on" in line:
                    break
            found = re.search(r"(?s)dashboard on http://([^/]+)/.*listening on (\S+)", log)
            if not found:
                raise ServiceError(f"the coordinator did not start: {log}")
            yield Serving(address=found[2], site=found[1], process_id=process.pid)
        finally:
            process.send_signal(signal.SIGINT)


def drop_from_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
