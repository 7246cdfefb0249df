"""Writes the rows of the Parquet file on standard input as JSON Lines."""

import json
import sys

# parquet_rows.cc knows these exit statuses.
UNREADABLE = 10
NO_PYARROW = 11

ROWS_AT_ONCE = 64
READ_BYTES = 1 << 20


def as_json(value: object) -> object:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        # No fault in a column that goes unused, and refused as not being text in any other.
        return {"bytes": len(value)}


def main() -> int:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        return NO_PYARROW
    try:
        file = pyarrow.parquet.ParquetFile(
            sys.stdin.buffer, buffer_size=READ_BYTES, pre_buffer=False
        )
        for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
            # Python's own types cannot hold every time that Arrow's can.
            columns = [
                column.cast("string") if pyarrow.types.is_timestamp(column.type) else column
                for column in batch.columns
            ]
            for row in pyarrow.record_batch(columns, names=batch.schema.names).to_pylist():
                print(json.dumps(row, default=as_json))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        print(" ".join(str(error).split()), file=sys.stderr)
        return UNREADABLE
    return 0


if __name__ == "__main__":
    sys.exit(main())
