"""Writes the Parquet file on standard input as JSON Lines of arrays: the names, then the rows.

Its argument is the file's name. cli/files/python_program.h says how it complains.
"""

import gzip
import json
import sys
import zlib

try:
    import pyarrow.parquet
except ImportError:
    sys.exit(11)  # The command then tries another Python.

ROWS_AT_ONCE = 64
READ_BYTES = 1 << 20
# No fault in a column that goes unused, and refused as not being text in any other.
UNREADABLE = {"unreadable": True}


def as_json(cell: pyarrow.Scalar) -> object:
    try:
        return (cell.cast("string") if isinstance(cell, pyarrow.TimestampScalar) else cell).as_py()
    except Exception:  # Python's types cannot hold all that Arrow's can.
        if isinstance(cell, pyarrow.StructScalar):
            return {field.name: as_json(cell[i]) for i, field in enumerate(cell.type)}
        if isinstance(cell, pyarrow.ListScalar):
            return [as_json(item) for item in cell.values]
        return UNREADABLE


def as_text(value: object) -> object:
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        return UNREADABLE


place = sys.argv[1]
try:
    source = sys.stdin.buffer
    if source.read(4) != b"PAR1":
        source.seek(0)
        source = pyarrow.BufferReader(gzip.decompress(source.read()))
    file = pyarrow.parquet.ParquetFile(source, buffer_size=READ_BYTES, pre_buffer=False)
    print(json.dumps(file.schema_arrow.names))
    done = 0
    place = f"{sys.argv[1]} (row 1)"
    for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
        columns = batch.columns
        for row in range(len(batch)):
            print(json.dumps([as_json(column[row]) for column in columns], default=as_text))
        done += len(batch)
        place = f"{sys.argv[1]} (row {done + 1})"
except (pyarrow.ArrowException, OSError, EOFError, ValueError, zlib.error) as error:
    cause = " ".join(str(error).split())
    print(json.dumps(f"{place}: the Parquet file is cut off or damaged: {cause}"))
