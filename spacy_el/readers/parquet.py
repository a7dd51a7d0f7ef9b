"""Streams the rows of a Parquet file, as records of the values that JSON has."""

import datetime
import math
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from spacy_el.errors import UserError
from spacy_el.readers.json_records import whole_number

_START = b"PAR1\x15"
_BATCH_ROWS = 1000


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UserError(
            'Parquet needs the extra "parquet". Run: pip install "spacy-el[parquet]", '
            'or in a checkout: pip install ".[parquet]"'
        ) from None
    return pyarrow


def is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_START)) == _START


def parquet_records(file: Path, max_bytes: int | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row with its place. `max_bytes` limits what the file may unpack to."""
    pyarrow, n_rows, n_bytes = import_pyarrow(), 0, 0
    try:
        with file.open("rb") as stream:
            table = pyarrow.parquet.ParquetFile(stream)
            counters = _counters(table.schema_arrow.pandas_metadata or {})
            # One long text may stand for a whole batch, so under a limit the rows are counted singly.
            for batch in table.iter_batches(1 if max_bytes else _BATCH_ROWS):
                if max_bytes and (n_bytes := n_bytes + batch.nbytes) > max_bytes:
                    raise UserError(f"{file} unpacks to more than {max_bytes:,} bytes. Split it.")
                for record in batch.to_pylist():
                    record |= {name: next(counter) for name, counter in counters.items()}
                    n_rows += 1
                    yield f"{file}, row {n_rows}", _plain(record)
    except UserError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{file} cannot be read as Parquet ({error}). Copy or write it again.") from None


def _counters(metadata: dict[str, Any]) -> dict[str, Iterator[int]]:
    """pandas stores an index of evenly spaced ids as a range in the metadata, and not as a column."""
    ranges = (index for index in metadata.get("index_columns", ()) if isinstance(index, dict))
    return {str(index["name"]): count(index["start"], index["step"]) for index in ranges if index["name"]}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        # pandas makes floats of a column of integers that lacks a value.
        whole = whole_number(value)
        return (value if whole is None else whole) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        # Some writers do not mark their text as such.
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
