"""One function for each format that has changed. It updates the metadata and the parts in place."""

from typing import Any

import numpy as np

Meta = dict[str, Any]
Parts = dict[str, Any]


def upgrade(kind: str, meta: Meta, parts: Parts) -> None:
    """`parts` are a store's arrays and tries, by name. Other kinds of artefact have none."""
    if step := {"edits": _edits, "profiles": _profiles, "name index": _name_index}.get(kind):
        step(meta, parts)


def _edits(meta: Meta, parts: Parts) -> None:
    if meta["version"] < 2:
        meta["added"] = [
            dict(zip(("key", "row", "name", "aliases"), one, strict=True)) for one in meta["added"]
        ]
    if meta["version"] < 3:
        # No entity that was added then may be taken for the entry of a list.
        meta |= {"merged": [], "aliases": [], "by_hand": [one["row"] for one in meta["added"]]}


def _profiles(meta: Meta, parts: Parts) -> None:
    """In version 1 every entity had a context, with its description in it, and in-links were not sampled."""
    # Such profiles may have been saved again under version 2.
    if "inlink_counts" in parts:
        return
    lengths = np.diff(parts["inlink_offsets"]).astype(np.int64)
    hashes = parts["inlinks"].astype(np.uint32) * np.uint32(2_654_435_761)
    parts["inlinks"] = parts["inlinks"][np.lexsort((hashes, np.repeat(np.arange(len(lengths)), lengths)))]
    parts["inlink_counts"] = lengths.astype(np.uint32)
    parts["context_rows"] = np.arange(len(lengths), dtype=np.int32)
    meta["n_described_in_contexts"] = len(lengths)


def _name_index(meta: Meta, parts: Parts) -> None:
    """Version 1 held folded names. Their vectors are kept, and the rest is indexed again."""
    if meta["version"] > 1:
        return
    trie, vectors = parts["names"], parts.get("vectors")
    names = [trie.restore_key(number).encode() for number in range(len(trie))]
    parts.clear()
    parts["name_bytes"] = np.frombuffer(b"".join(names), np.uint8)
    parts["name_offsets"] = np.cumsum([0, *map(len, names)])
    if vectors is not None:
        parts["vectors"] = vectors
    meta |= {"kb": "", "identity": f"{meta['identity']}-2"}
