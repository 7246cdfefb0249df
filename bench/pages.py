"""Times the dashboard's pages on a database that `assay_load --db` has filled.

Each page gets a new coordinator, on a file that has been dropped from the system's cache.
"""

import argparse
import contextlib
import http.client
import json
import os
import time
import urllib.parse
from pathlib import Path
from typing import NamedTuple

import common
import stores
from common import Json, ServiceError

_LIMIT_MS = 1000
_FILES = ("/", "/app.css", "/app.js")
# A check's status in a row of the grid.
_FAILED = "2"


class Page(NamedTuple):
    name: str
    view: str
    parameters: dict[str, str]
    # The view that fills its menus, which it asks for first.
    menus: str = ""


def pages_of(batches: list[str], kernel: str, passed: int) -> list[Page]:
    newest = {"batch": batches[-1]}
    both = {"old": batches[0], "new": batches[-1]}
    passes = {"run": "load", "of": "pass", "to": "1000000"}
    return [
        Page("Overview", "overview", {}),
        Page("Batch", "batch", newest),
        Page("Batch, searched", "batch", newest | {"q": "expected", "show": "missed"}),
        Page("Kernel", "kernel", newest | {"id": kernel}),
        Page("Trends", "trend", {"label": "run=load"}, menus="choices"),
        Page("Trends, rare label", "trend", {"label": "step=0"}, menus="choices"),
        Page("Training run", "run", {"run": "load"}, menus="runs"),
        Page("A run's kernels", "run_kernels", passes),
        Page("Its last kernels", "run_kernels", passes | {"offset": str(max(passed - 50, 0))}),
        Page("Compare", "difference", both, menus="choices"),
        Page("Compare by rates", "difference", both | {"by": "rates"}, menus="choices"),
    ]


def a_kernel_of(site: str, batch: str) -> str:
    """Among its first, the one whose checks found most."""
    rows = json.loads(get(site, f"/internal/batch?batch={batch}"))["grid"]["rows"]
    return str(max(rows, key=lambda row: row["statuses"].count(_FAILED))["id"])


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
    asked = dict(page.parameters)
    while True:
        started = time.perf_counter()
        for file in () if times else _FILES:
            get(site, file)
        if page.menus:
            get(site, f"/internal/{page.menus}")
        data = json.loads(get(site, f"/internal/{page.view}?{urllib.parse.urlencode(asked)}"))
        times.append((time.perf_counter() - started) * 1e3)
        if page.view == "run" and data["next"]:
            asked["after"] = data["next"]
        elif not data.get("pending"):
            return times


def measure(assay: str, database: Path, page: Page) -> Json:
    stores.drop_from_cache(database)
    with stores.coordinator(assay, database) as serving:
        cold, again = visit(serving.site, page), visit(serving.site, page)
        megabytes = serving.peak_megabytes()
    return {
        "first_ms": cold[0],
        "slowest_ms": max(cold + again),
        "complete_ms": sum(cold),
        "again_ms": sum(again),
        "megabytes": megabytes,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("database", type=Path)
    add("--json", type=common.writable, metavar="FILE", help="write the result as JSON too")
    add("--assay", type=Path, metavar="FILE", help="default: build/bin/assay, or the bundle's")
    options = parser.parse_args()
    assay = common.assay_command(options.assay)
    batches = [batch["batch_id"] for batch in stores.batches_in(assay, options.database)]
    with stores.coordinator(assay, options.database) as serving:
        kernel = a_kernel_of(serving.site, batches[-1])
        newest = json.loads(get(serving.site, f"/internal/batch?batch={batches[-1]}"))["batch"]
    passed = newest["counts"]["outcomes"].get("pass", 0) * len(batches)

    rows: list[Json] = []
    print(f"{len(batches)} batches. Milliseconds; the first answer includes the page's files.")
    print("Page                 First answer  Slowest answer  All details  Next visit  Peak MB")
    for page in pages_of(batches, kernel, passed):
        times = measure(assay, options.database, page)
        rows.append({"page": page.name} | times)
        print(
            "{:19}{:14.0f}{:16.0f}{:13.0f}{:12.0f}{:9.0f}".format(page.name, *times.values()),
            flush=True,
        )

    slowest, load = max(row["complete_ms"] for row in rows), os.getloadavg()[0]
    print(f"The slowest page took {slowest:.0f} ms of {_LIMIT_MS} allowed, at load {load:.1f}.")
    common.write_json(options.json, {"load": load, "pages": rows})
    return 0 if slowest < _LIMIT_MS else 1


if __name__ == "__main__":
    common.run(main)
