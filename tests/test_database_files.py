"""Who can read a database, and what a migration leaves behind."""

import contextlib
import resource
import shutil
import sqlite3
import stat
import time

import pytest

from harness import ROOT, assay, task
from service import UNPARSABLE

*OLDER, NEWEST = sorted(ROOT.glob("tests/data/databases/version-*.db"))
USUAL_UMASK = ("sh", "-c", 'umask 022; exec "$@"', "sh")


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*.db*")}


def everything_in(path):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0], sorted(database.iterdump())


@pytest.mark.parametrize(
    ("before", "after"), [(None, 0o600), (0o644, 0o600), (0o664, 0o600), (0o640, 0o640)]
)
def test_other_users_cannot_read_a_database_or_its_backup(unstarted, before, after):
    service = unstarted
    if before:
        shutil.copy(NEWEST, service.database).chmod(before)
        assay("batches", "--db", service.database)  # Leaves -wal and -shm with that mode.
    service.prefix = USUAL_UMASK
    service.start_coordinator()
    service.submit({"a": (task(), UNPARSABLE)})
    assay("backup", service.folder / "copy.db", "--db", service.database, prefix=USUAL_UMASK)
    ours = dict.fromkeys(("assay.db", "assay.db-wal", "assay.db-shm"), after)
    assert modes(service.folder) == ours | {"copy.db": 0o600}


@pytest.mark.parametrize("stored", OLDER, ids=lambda path: path.stem)
def test_only_a_change_migrates_and_it_leaves_the_old_version(tmp_path, stored):
    database = shutil.copy(stored, tmp_path / "assay.db")
    old = everything_in(database)
    idle = assay("prune", "--older-than", 36500, "--db", database)
    assert (idle.returncode, idle.stdout) == (0, "Removed 0 batches with 0 kernels.\n")
    assert database.read_bytes() == stored.read_bytes()

    taken = tmp_path / f"assay.db.v{old[0]}.backup"
    taken.write_text("mine")
    run = assay("prune", "--older-than", 0, "--db", database, prefix=USUAL_UMASK)
    backup = tmp_path / f"{taken.name}-2"
    assert (run.returncode, f"kept as {backup}" in run.stderr) == (0, True), run.stderr
    assert (everything_in(backup), modes(tmp_path)[backup.name]) == (old, 0o600)
    assert (everything_in(database)[0], taken.read_text()) == (len(OLDER) + 1, "mine")


def test_a_coordinator_backs_up_once(unstarted):
    service = unstarted
    old = everything_in(shutil.copy(OLDER[0], service.database))
    for _ in range(2):
        service.start_coordinator()
        service.coordinator.interrupt()
    [backup] = service.folder.glob("*.backup*")
    assert everything_in(backup) == old
    assert str(backup) in service.daemons[0].log.read_text()


@pytest.mark.parametrize("stored", OLDER, ids=lambda path: path.stem)
def test_a_migration_keeps_the_totals_and_fills_the_columns(unstarted, stored):
    service = unstarted
    shutil.copy(stored, service.database)
    if service.query("PRAGMA user_version") < [(7,)]:
        failed = service.query("SELECT check_id FROM checks WHERE status = 'fail'")
    else:
        failed = service.query("SELECT check_id FROM check_counts WHERE failed")
    service.start_coordinator()
    [right, wrong] = service.query("SELECT reward, failed_checks FROM verdicts ORDER BY position")
    assert (right, sorted(wrong[1].split())) == ((1, ""), sorted(id_ for (id_,) in failed))
    assert service.query("SELECT check_id FROM check_counts WHERE failed") == failed
    assert service.query("SELECT sum(kernels), sum(reward_sum) FROM outcome_counts") == [
        (2, 1 + wrong[0])
    ]
    assert service.query("PRAGMA foreign_key_check") == []


def test_a_migration_that_is_killed_loses_nothing(unstarted):
    service = unstarted
    shutil.copy(OLDER[5], service.database)
    with contextlib.closing(sqlite3.connect(service.database)) as database:
        # More than SQLite's cache holds, so that the log grows while the migration goes on.
        database.executescript("""
            PRAGMA journal_mode = WAL;
            WITH n (i) AS (SELECT 2 UNION SELECT i + 1 FROM n WHERE i < 2999)
            INSERT INTO jobs (batch, position, kernel_id, reference, candidate, state)
              SELECT 1, i, i, 1, 2, 'done' FROM n;
            -- Field 9 of a verdict is a note, here of 4,096 bytes.
            INSERT INTO verdicts
              SELECT NULL, jobs.id, 1, finished_at, outcome, loose_test, tolerance_free, device,
                     CAST(verdict || x'4a8020' || hex(randomblob(2048)) AS BLOB), NULL
              FROM jobs, verdicts WHERE jobs.id > 4 AND verdicts.id = 2;
            UPDATE batches SET total = 3000, finished = 3000 WHERE id = 1;""")
    [(batch,)] = service.query("SELECT name FROM batches WHERE id = 1")

    def version_and_verdicts():
        run = assay("results", batch, "--db", service.database, "--json", "-")
        return service.query("PRAGMA user_version")[0][0], run.stdout.splitlines()

    _, verdicts = version_and_verdicts()
    log = service.folder / "assay.db-wal"
    migrating = service.start("coordinator", "--db", service.database, "--listen", "127.0.0.1:0")
    while not log.exists() or log.stat().st_size < 1 << 20:
        assert migrating.process.poll() is None
        assert "listening" not in migrating.log.read_text()
        time.sleep(0.001)
    migrating.kill()
    assert (len(verdicts), version_and_verdicts()[1]) == (3000, verdicts)
    service.start_coordinator()
    assert version_and_verdicts() == (len(OLDER) + 1, verdicts)
    assert service.query("PRAGMA integrity_check") == [("ok",)]


# The first has no room for the backup, and the second none for the new tables.
@pytest.mark.parametrize("room", [40_000, OLDER[0].stat().st_size])
def test_without_room_nothing_is_migrated_or_left_behind(tmp_path, room):
    database = shutil.copy(OLDER[0], tmp_path / "assay.db")
    old = everything_in(database)
    run = assay(
        *("prune", "--older-than", 0, "--db", database),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (run.returncode, "stays at schema version 1" in run.stderr) == (3, True), run.stderr
    assert everything_in(database) == old
    assert {path.name for path in tmp_path.iterdir()} <= {
        "assay.db",
        "assay.db-wal",
        "assay.db-shm",
    }


def test_a_backup_is_not_put_beside_another_databases_log(tmp_path):
    database = shutil.copy(NEWEST, tmp_path / "assay.db")
    (tmp_path / "copy.db-wal").write_text("left over")
    run = assay("backup", tmp_path / "copy.db", "--db", database)
    assert (run.returncode, "copy.db-wal exists already" in run.stderr) == (2, True)
