"""One function for each format that has changed. It updates the metadata and the parts in place."""

import re
import warnings
from typing import Any, Literal, get_args

import numpy as np

Meta = dict[str, Any]
Parts = dict[str, Any]

# The flags of an entity that only a list has.
_ENTRY = 6
# The parts of the small recipe, each of which was a setting of the architecture.
Switch = Literal[
    "word_shape",
    "convolutions",
    "entity_types",
    "span_context",
    "title_vectors",
    "joint_ranking",
    "case_context",
    "description_vectors",
    "compare_rivals",
    "wide_candidates",
]
# A block that states so many switches is an earlier release's own, and not today's with some overrides.
_MIN_STATED_SWITCHES = 4


def upgrade(kind: str, meta: Meta, parts: Parts) -> None:
    """`parts` are a store's arrays and tries, by name. Any other artefact has only its "parent"."""
    steps = {
        "linker": _linker,
        "network": _network,
        "architecture": _architecture,
        "weights": _weights,
        "checkpoint": _checkpoint,
        "edits": _edits,
        "profiles": _profiles,
        "name index": _name_index,
        "pretrain block": _pretraining,
    }
    if step := steps.get(kind):
        step(meta, parts)


def _pretraining(block: Meta, parts: Parts) -> None:
    """These two were settings, and their values are now built in."""
    for name, fixed in (("chunks_per_text", 2), ("multilingual", False)):
        if (stated := block.pop(name, fixed)) != fixed:
            warnings.warn(f"pretrain.{name} is no longer a setting, so {stated} is ignored.", stacklevel=1)


def _linker(meta: Meta, parts: Parts) -> None:
    """Up to version 2, fine-tuning always trained the network."""
    meta.setdefault("lessons", {"has_trained_tagger": bool(meta["fine_tuned_entities"])})


def _network(meta: Meta, parts: Parts) -> None:
    """Version 1 had layers that encoded names, and the hash of a borrowed encoder covers them."""
    if meta["version"] < 2:
        architecture = meta["architecture"]
        meta["n_bert_layers"] = architecture["n_layers"] + architecture.get("name_layers", 0)


def _architecture(block: Meta, parts: Parts) -> None:
    """Parts had a switch each, which was off unless stated. Now `features` brings them all."""
    block.pop("name_layers", None)
    if block.get("mention_head") in ("mlp", "convolutional"):
        block["convolutions"] = block.pop("mention_head") == "convolutional"
    has_scorer, switches = bool(block.get("features")), get_args(Switch)
    if stated := {name: block.pop(name) for name in switches if isinstance(block.get(name), bool)}:
        default = has_scorer and len(stated) < _MIN_STATED_SWITCHES
        block["switched"] = [name for name in switches if stated.get(name, default) != has_scorer]
    block.setdefault("switched", [])


def _checkpoint(meta: Meta, parts: Parts) -> None:
    _architecture(meta["settings"], parts)


def _weights(meta: Meta, weights: Parts) -> None:
    """Drops the layers that encoded names, which come after the `n_bert_layers` that read text."""
    for name in list(weights):
        layer = re.match(r"encoder\.bert\.encoder\.layer\.(\d+)\.", name)
        if layer and int(layer[1]) >= meta["n_bert_layers"]:
            del weights[name]


def _edits(meta: Meta, parts: Parts) -> None:
    if meta["version"] < 2:
        meta["added"] = [
            dict(zip(("key", "row", "name", "aliases"), added, strict=True)) for added in meta["added"]
        ]
    if meta["version"] < 3:
        # No entity that was added then may be taken for the entry of a list.
        meta |= {"merged": [], "aliases": [], "by_hand": [added["row"] for added in meta["added"]]}
    # Rows mean nothing in another knowledge base, which the caller refuses.
    if meta["version"] < 4 and meta["kb"] == parts["parent"].identity:
        meta["statements"] = _statements(meta, parts["parent"])
        meta["excluded_ids"] = []


def _statements(meta: Meta, kb: Any) -> list[Meta]:
    """Up to version 3, each sort of edit had a table of its own, by row."""
    new_keys = {added["row"]: added["key"] for added in meta["added"]}
    aliases, by_hand = dict(meta["aliases"]), set(meta["by_hand"])
    statements: dict[str, Meta] = {}

    def key(row: int) -> str:
        return kb.key(row) if row < len(kb) else new_keys[row]

    def about(row: int) -> Meta:
        return statements.setdefault(key(row), {"key": key(row)})

    for number, added in enumerate(meta["added"]):
        row, names = added["row"], added.get("aliases", [])
        fields = {field: value for field, value in added.items() if field not in ("row", "key", "aliases")}
        is_new = row >= len(kb) or row in by_hand
        # The title stood in for a name that was not given.
        if not is_new and fields.get("name") == kb.title(row):
            del fields["name"]
        joiners = fields.get("custom_ids", [])
        # The entries that had joined an article shared one record, with the fields of the last.
        if joiners and not is_new and kb.flags[row] & _ENTRY != _ENTRY and max(map(kb.row, joiners)) < 0:
            for joiner in joiners:
                statements[joiner] = {"key": joiner, "is_new": True, "joins": key(row), "fields": {}}
            other_ids = [other for other in fields.get("same_as", ()) if other not in joiners]
            statements[joiners[-1]]["fields"] = fields | {"custom_ids": [], "same_as": other_ids}
            statements[joiners[-1]]["aliases"] = [name for name in names if name not in aliases.get(row, ())]
            about(row)["aliases"] = aliases.get(row, [])
            continue
        about(row).update(aliases=names, is_new=is_new, vector=number)
        if fields or is_new or not names:
            about(row)["fields"] = fields
    for row, into in meta["merged"]:
        about(row)["merged_into"] = key(into)
    for row in meta["removed"]:
        about(row)["is_removed"] = True
    return list(statements.values())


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
    """Earlier versions had other keys. An index that names no knowledge base is made again from its own."""
    if meta["version"] < 3:
        parts.clear()
        meta["kb"] = ""
