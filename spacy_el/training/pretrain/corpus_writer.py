"""Writes an array corpus shard by shard, so that memory does not grow with the text."""

import hashlib
from array import array
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from spacy_el.storage.store import META_FILE, write_meta
from spacy_el.storage.texts import Texts
from spacy_el.text.tags import IGNORE
from spacy_el.training.pretrain.array_corpus import ArrayCorpus, Columns

_HELD_OUT_SHARE, _MIN_HELD_OUT, _MAX_HELD_OUT = 0.02, 4, 4000
_STRINGS = ("key", "mention_text", "counted_text")
# Each array of offsets, with the column that it points into.
_OFFSETS = {
    "chunk": "ids",
    "article_chunk": "recognised",
    "article_mention": "rows",
    "article_counted": "counted_rows",
    "article_page": "page_rows",
    **{name: f"{name}_bytes" for name in _STRINGS},
}
# A shard's columns that are stored as they are.
_COPIED = {
    "shapes": "u1",
    "tags": "i1",
    "recognised": "?",
    "is_name": "?",
    "is_guessed": "?",
    **dict.fromkeys(("rows", "counted_rows", "counted_uses", "subject_rows", "page_rows", "aliases"), "<i4"),
    **{f"{name}_bytes": "u1" for name in _STRINGS},
}
_TYPES = {
    **_COPIED,
    "types": "<i2",
    **dict.fromkeys(("first_pieces", "last_pieces", "piece_counts", "held_out", "training"), "<i8"),
    **{f"{name}_offsets": "<i8" for name in _OFFSETS},
}


class _Column:
    """A one-dimensional .npy file that grows. numpy leaves room in the header for any length."""

    def __init__(self, file: BinaryIO, dtype: str) -> None:
        self.file, self.dtype, self.length = file, np.dtype(dtype), 0
        self.write_header()

    def extend(self, values: Any) -> None:
        self.file.write(np.asarray(values, dtype=self.dtype).tobytes())
        self.length += len(values)

    def write_header(self) -> None:
        self.file.seek(0)
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.length,)}
        np.lib.format.write_array_header_1_0(self.file, header)


def write_corpus(path: Path, shards: Iterable[Columns], n_ids: int, meta: Mapping[str, Any]) -> None:
    """Each shard numbers its pieces, offsets and labels from 0."""
    path.mkdir(parents=True, exist_ok=True)
    (path / META_FILE).unlink(missing_ok=True)
    types = {**_TYPES, "ids": "<u2" if n_ids <= 2**16 else "<i4"}
    piece_counts = np.zeros(n_ids, dtype=np.int64)
    key_hashes = array("Q")
    labels: dict[str, int] = {}
    with ExitStack() as stack:
        columns = {}
        for name, dtype in types.items():
            # A run that has the old file mapped keeps it.
            (file := path / f"{name}.npy").unlink(missing_ok=True)
            columns[name] = _Column(stack.enter_context(file.open("wb")), dtype)
        for name in _OFFSETS:
            columns[f"{name}_offsets"].extend([0])
        for shard in shards:
            _append(columns, shard, labels)
            piece_counts += shard["piece_counts"]
            for key in Texts.stored(shard, "key"):
                key_hashes.append(int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest()))
        held_out, training = _split(np.asarray(key_hashes))
        columns["piece_counts"].extend(piece_counts)
        columns["held_out"].extend(held_out)
        columns["training"].extend(training)
        for column in columns.values():
            column.write_header()
    sizes = {f"{name}.npy": (path / f"{name}.npy").stat().st_size for name in types}
    values = {**meta, "labels": list(labels), "files": sizes}
    write_meta(path / META_FILE, ArrayCorpus.kind, ArrayCorpus.version, values)


def _append(columns: Mapping[str, _Column], shard: Columns, labels: dict[str, int]) -> None:
    """Adds the types that the shard is the first to use to `labels`."""
    for name, counted in _OFFSETS.items():
        columns[f"{name}_offsets"].extend(shard[f"{name}_offsets"][1:] + columns[counted].length)
    for name in ("first_pieces", "last_pieces"):
        columns[name].extend(shard[name] + columns["ids"].length)
    numbers = [labels.setdefault(label, len(labels)) for label in Texts.stored(shard, "label")]
    types = shard["types"]
    columns["types"].extend(np.where(types == IGNORE, IGNORE, np.array([*numbers, 0])[types.clip(min=0)]))
    for name in ("ids", *_COPIED):
        columns[name].extend(shard[name])


def _split(key_hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hold out the articles whose keys hash lowest, whatever their order in the dump."""
    wanted = min(max(round(_HELD_OUT_SHARE * len(key_hashes)), _MIN_HELD_OUT), _MAX_HELD_OUT)
    n_held_out = min(wanted, (len(key_hashes) + 2) // 4)
    order = np.argsort(key_hashes, kind="stable")
    return order[:n_held_out], np.sort(order[n_held_out:])
