"""Saves rows in each format, and asks `assay` which pairs it reads."""

import csv
import gzip
import io
import json
import sys

from harness import assay


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_array(rows):
    return json.dumps(rows, indent=2, ensure_ascii=False).encode()


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(json.dumps(v) if isinstance(v, list) else v for v in row.values())
    return text.getvalue().encode()


def as_parquet(rows):
    import pyarrow.parquet

    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink, row_group_size=2)
    return sink.getvalue()


def as_pandas(rows, orient, labels=None):
    """As `DataFrame.to_json(orient=...)` writes them."""
    labels, names = labels or range(len(rows)), list(rows[0])
    labelled = dict(zip(labels, rows, strict=True))
    fields = [{"name": name, "type": "string"} for name in ("index", *names)]
    document = {
        "columns": {name: {label: labelled[label][name] for label in labels} for name in names},
        "index": labelled,
        "split": {"columns": names, "index": [*labels], "data": [[*r.values()] for r in rows]},
        "table": {
            "schema": {"fields": fields, "primaryKey": ["index"]},
            "data": [{"index": label} | row for label, row in labelled.items()],
        },
    }
    return json.dumps(document[orient]).replace("/", "\\/").encode()


FORMATS = {
    "lines": as_lines,
    "array": as_array,
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "parquet": as_parquet,
    "gzip": lambda rows: gzip.compress(as_lines(rows)),
    "gzip-parquet": lambda rows: gzip.compress(as_parquet(rows)),
}


def print_pairs(*arguments, **options):
    return assay("audit", *arguments, "--print-pairs", "--python", sys.executable, **options)


def pairs_in(*arguments, **options):
    run = print_pairs(*arguments, **options)
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


def complaint(*arguments, **options):
    run = print_pairs(*arguments, **options)
    assert (run.returncode, run.stdout) == (2, ""), run.stderr
    return run.stderr
