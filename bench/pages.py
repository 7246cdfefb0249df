"""Times the dashboard's pages on a database that holds many variants of a real batch's verdicts.

Each page gets a new coordinator, on a file that has been dropped from the system's cache.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import common
from common import Json, ServiceError

_LIMIT_MS = 200
_FILES = ("/", "/app.css", "/app.js")
# A check's status in a row of the grid.
_FAILED = "2"


class Page(NamedTuple):
    name: str
    view: str
    parameters: dict[str, str]
    # Whether it has menus, which it asks for first.
    menus: bool = False


def pages_of(batches: list[str], kernel: str) -> list[Page]:
    newest = {"batch": batches[-1]}
    both = {"old": batches[0], "new": batches[-1]}
    return [
        Page("Overview", "overview", {}),
        Page("Batch", "batch", newest),
        Page("Batch, searched", "batch", newest | {"q": "expected", "show": "missed"}),
        Page("Kernel", "kernel", newest | {"id": kernel}),
        Page("Trends", "trend", {"label": "run=load"}, menus=True),
        Page("Trends, rare label", "trend", {"label": "step=0"}, menus=True),
        Page("Compare", "difference", both, menus=True),
        Page("Compare by rates", "difference", both | {"by": "rates"}, menus=True),
    ]


def fill(assay: str, database: Path, like: Path, verdicts: int, batches: int) -> list[str]:
    """Has simulated workers report to a real coordinator. Gives the batches' ids, oldest first."""
    sizes = ["--kernels", str(verdicts), "--batches", str(batches), "--workers", "32"]
    load = [str(Path(assay).with_name("assay_load")), "--like", str(like), *sizes]
    listing = [assay, "batches", "--limit", str(batches), "--format", "json"]
    for command in (load, listing):
        run = subprocess.run([*command, "--db", str(database)], capture_output=True, text=True)
        if run.returncode:
            raise (common.InputError if run.returncode == 2 else ServiceError)(run.stderr.strip())
    return [json.loads(line)["batch_id"] for line in reversed(run.stdout.splitlines())]


def a_kernel_of(site: str, batch: str) -> str:
    """Among its first, the one whose checks found most."""
    rows = json.loads(get(site, f"/internal/batch?batch={batch}"))["grid"]["rows"]
    return str(max(rows, key=lambda row: row["statuses"].count(_FAILED))["id"])


def drop_from_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def coordinator(assay: str, database: Path) -> Iterator[str]:
    """Gives the dashboard's address."""
    addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command = [assay, "coordinator", "--db", str(database), *addresses]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            for line in process.stderr or ():
                log += line
                if "listening on" in line:
                    break
            site = re.search(r"dashboard on http://([^/]+)/", log)
            if not site:
                raise ServiceError(f"the coordinator did not start: {log}")
            yield site[1]
        finally:
            process.send_signal(signal.SIGINT)


def get(site: str, path: str) -> bytes:
    with contextlib.closing(http.client.HTTPConnection(site, timeout=60)) as connection:
        connection.request("GET", path, headers={"Accept-Encoding": "gzip, deflate, br"})
        response = connection.getresponse()
        body = response.read()
    if response.status != http.HTTPStatus.OK:
        raise ServiceError(f"{path} was answered with {response.status}: {body.decode()}")
    return body


def visit(site: str, page: Page) -> list[float]:
    """Asks as a browser would, until nothing is pending. Gives each answer's milliseconds."""
    times: list[float] = []
    while True:
        started = time.perf_counter()
        for file in () if times else _FILES:
            get(site, file)
        if page.menus:
            get(site, "/internal/choices")
        data = get(site, f"/internal/{page.view}?{urllib.parse.urlencode(page.parameters)}")
        times.append((time.perf_counter() - started) * 1e3)
        if not json.loads(data).get("pending"):
            return times


def measure(assay: str, database: Path, page: Page) -> Json:
    drop_from_cache(database)
    with coordinator(assay, database) as site:
        cold, again = visit(site, page), visit(site, page)
    return {
        "first_ms": cold[0],
        "slowest_ms": max(cold + again),
        "complete_ms": sum(cold),
        "again_ms": sum(again),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("database", type=Path, help="its newest batch is copied; `make demo` leaves build/demo.db")
    add("--verdicts", type=common.positive, default=100_000, help="default: 100000")
    sizes = [1, 30, 10_000]
    add("--batches", type=common.positive, nargs="+", default=sizes, help=f"a run each: {sizes}")
    add("--json", type=common.writable, metavar="FILE", help="write the result as JSON too")
    add("--assay", type=Path, metavar="FILE", help="default: build/bin/assay, or the bundle's")
    options = parser.parse_args()
    if max(options.batches) > options.verdicts:
        raise common.InputError("there are more batches than verdicts")
    assay = common.assay_command(options.assay)

    rows = []
    print(f"{options.verdicts} verdicts. Milliseconds; the first answer includes the page's files.")
    print("Batches  Page                 First answer  Slowest answer  All details  Next visit")
    for count in options.batches:
        with tempfile.TemporaryDirectory() as folder:
            database = Path(folder) / "assay.db"
            batches = fill(assay, database, options.database, options.verdicts, count)
            with coordinator(assay, database) as site:
                kernel = a_kernel_of(site, batches[-1])
            for page in pages_of(batches, kernel):
                times = measure(assay, database, page)
                rows.append({"batches": count, "page": page.name} | times)
                figures = "{:14.0f}{:16.0f}{:13.0f}{:12.0f}".format(*times.values())
                print(f"{count:7}  {page.name:19}{figures}", flush=True)

    slowest, load = max(row["slowest_ms"] for row in rows), os.getloadavg()[0]
    print(f"The slowest answer took {slowest:.0f} ms of {_LIMIT_MS} allowed, at load {load:.1f}.")
    common.write_json(options.json, {"verdicts": options.verdicts, "load": load, "pages": rows})
    return 0 if slowest < _LIMIT_MS else 1


if __name__ == "__main__":
    common.run(main)
