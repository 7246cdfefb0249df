"""Fills a coordinator's database with copies of real verdicts, faster than workers could."""

import contextlib
import hashlib
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

from common import InputError

COMMON_LABEL = "copies=all"
# Only the oldest batch has it, so finding it takes a look at every other.
RARE_LABEL = "oldest=yes"
_VERDICT_ID, _SETTINGS_LABELS = 1, 8
# All in the last hour, so that the overview counts every one.
_SPAN_SECONDS = 3000


class Original(NamedTuple):
    settings: bytes
    reference: str
    candidate: str
    outcome: str
    loose_test: int | None
    tolerance_free: int
    device: str
    verdict: bytes
    # A JSON object of each check's status.
    checks: str


def read_newest_batch(database: Path) -> list[Original]:
    query = """
        SELECT settings, task.code, kernel.code, outcome, loose_test, tolerance_free, device,
               verdict,
               (SELECT json_group_object(check_id, status) FROM checks WHERE verdict = verdicts.id)
        FROM verdicts JOIN jobs ON jobs.id = job JOIN batches ON batches.id = verdicts.batch
        JOIN sources task ON task.id = reference JOIN sources kernel ON kernel.id = candidate
        WHERE verdicts.batch = (SELECT max(batch) FROM verdicts) ORDER BY position"""
    address = f"{database.resolve().as_uri()}?mode=ro"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            originals = [Original(*row) for row in connection.execute(query)]
    except sqlite3.Error as error:
        raise InputError(f"{database}: {error}") from error
    if not originals:
        raise InputError(f"{database}: it holds no verdicts")
    return originals


def _field(number: int, short: bytes) -> bytes:
    """At the end of a protobuf message, it replaces that field or adds to it."""
    return bytes([number << 3 | 2, len(short)]) + short


def _label(text: str) -> bytes:
    name, value = text.encode().split(b"=")
    return _field(_SETTINGS_LABELS, _field(1, name) + _field(2, value))


def _add_verdict(
    db: sqlite3.Connection, batch: int, position: int, at: float, one: Original
) -> None:
    id_ = f"kernel-{position}"
    job = db.execute(
        "INSERT INTO jobs (batch, position, kernel_id, reference, candidate, state) "
        "VALUES (?, ?, ?, ?, ?, 'done')",
        (batch, position, id_, _source(db, one.reference), _source(db, one.candidate)),
    ).lastrowid
    verdict = one.verdict + _field(_VERDICT_ID, id_.encode())
    row = db.execute(
        "INSERT INTO verdicts (job, batch, finished_at, outcome, loose_test, tolerance_free, "
        "device, verdict) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (job, batch, at, one.outcome, one.loose_test, one.tolerance_free, one.device, verdict),
    ).lastrowid
    db.execute("INSERT INTO checks SELECT ?, key, value FROM json_each(?)", (row, one.checks))


def _source(db: sqlite3.Connection, code: str) -> int:
    digest = hashlib.sha256(code.encode()).hexdigest()
    db.execute("INSERT OR IGNORE INTO sources (sha256, code) VALUES (?, ?)", (digest, code))
    return int(db.execute("SELECT id FROM sources WHERE sha256 = ?", (digest,)).fetchone()[0])


def fill(
    database: Path, originals: list[Original], verdicts: int, batches: int
) -> tuple[list[str], str]:
    """Gives the batches' ids, oldest first, and the id of the last one's largest verdict."""
    start, names, largest = time.time() - _SPAN_SECONDS, [], (0, 0)
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        for batch in range(1, batches + 1):
            numbers = range(verdicts * (batch - 1) // batches, verdicts * batch // batches)
            names.append(f"{batch:016x}")
            labels = _label(COMMON_LABEL) + (_label(RARE_LABEL) if batch == 1 else b"")
            db.execute(
                "INSERT INTO batches (id, name, created_at, settings, total, finished) "
                "VALUES (?1, ?2, ?3, ?4, ?5, ?5)",
                (batch, names[-1], start, originals[0].settings + labels, len(numbers)),
            )
            largest = (0, 0)
            for position, number in enumerate(numbers):
                # Each batch starts at another original, so that any two differ.
                original = originals[(position + batch) % len(originals)]
                largest = max(largest, (len(original.verdict), position))
                at = start + _SPAN_SECONDS * number / verdicts
                _add_verdict(db, batch, position, at, original)
    return names, f"kernel-{largest[1]}"
