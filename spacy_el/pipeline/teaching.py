"""Tells what a linker was taught that another knowledge base would make it forget."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.linker import Linker


def warn_of_losses(linker: Linker, kb: KnowledgeBase, path: Path | str) -> None:
    old = linker.catalog
    groups = {
        "the names and counts that fine-tuning taught": [
            key for key in sorted(linker.fine_tuned_entities) if _loses_counts(old, key, kb)
        ],
        "edits": list(_lost_edits(old, kb)),
    }
    if losses := [f"{what} ({len(keys):,}, such as {keys[0]!r})" for what, keys in groups.items() if keys]:
        warnings.warn(
            f"{path} replaces the linker's entities, and drops {' and '.join(losses)}. To keep them with a "
            "newer list, run `spacy-el entities update PIPELINE LIST -o DIR`. To keep them beside other "
            "sources, give `spacy-el kb build` the option `--base PIPELINE`.",
            stacklevel=1,
        )


def _loses_counts(old: Catalog, key: str, kb: KnowledgeBase) -> bool:
    if (row := old.kb.row(key)) == NO_ENTITY or old.edits.survivor(row) in old.edits.removed:
        return False
    return (new_row := kb.row(key)) == NO_ENTITY or kb.link_counts[new_row] < old.kb.link_counts[row]


def _lost_edits(old: Catalog, kb: KnowledgeBase) -> Iterator[str]:
    """The keys of added, removed and merged entities that `kb` has otherwise."""
    edits = old.edits
    for row in sorted({*edits.added, *edits.removed, *edits.merged}):
        key, added = old.entity(row).key, edits.added.get(row)
        new_row = kb.row(key)
        if edits.survivor(row) in edits.removed:
            is_kept = new_row == NO_ENTITY
        else:
            is_kept = new_row == kb.row(old.key(row)) and (
                added is None or all(new_row in kb.senses_of_folded(name).rows for name in added.folded_names)
            )
        if not is_kept:
            yield key
