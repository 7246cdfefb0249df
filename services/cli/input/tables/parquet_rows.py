"""Writes the Parquet file on standard input as JSON Lines of arrays: the names, then the rows.

If the file cannot be read, the last line is a string with the cause.
"""

import gzip
import json
import sys
import zlib

try:
    import pyarrow.parquet
except ImportError:
    sys.exit(11)  # parquet_rows.cc then tries another Python.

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


try:
    source = sys.stdin.buffer
    if source.read(4) != b"PAR1":
        source.seek(0)
        source = pyarrow.BufferReader(gzip.decompress(source.read()))
    file = pyarrow.parquet.ParquetFile(source, buffer_size=READ_BYTES, pre_buffer=False)
    print(json.dumps(file.schema_arrow.names))
    for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
        columns = batch.columns
        for row in range(len(batch)):
            print(json.dumps([as_json(column[row]) for column in columns], default=as_text))
except (pyarrow.ArrowException, OSError, EOFError, ValueError, zlib.error) as error:
    print(json.dumps(" ".join(str(error).split())))
