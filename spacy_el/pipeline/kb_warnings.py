"""Carries a linker's edits over to another knowledge base, and tells what cannot follow."""

import warnings
from pathlib import Path

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.moving import moved_edits
from spacy_el.kb.comparing import losses, share_a_name
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY
from spacy_el.linking.linker import Linker


def with_kb_and_edits(linker: Linker, path: Path) -> Linker:
    """The linker with the entities at `path`. An id may mean something else there, so names must agree."""
    attached, old = linker.with_kb(path), linker.catalog
    kb, statements = attached.catalog.kb, old.edits.statements.values()
    named = {
        key for statement in statements for key in (statement.key, statement.joins, statement.merged_into)
    }
    strangers = sorted(key for key in named if _is_another_entity(old, key, kb))
    edits = attached.catalog.edits = moved_edits(old.edits, kb, left_out=set(strangers))
    shut_out = [] if edits.allowed is None else np.flatnonzero(~edits.allowed).tolist()
    # Among other entities, a restriction would shut out just those that happen to be in both.
    if is_lifted := bool(shut_out) and (len(kb) > 2 * len(old.kb) or bool(losses(old.kb, kb))):
        attached.catalog.restrict_to(None)
    untaught = {key for key in linker.fine_tuned_entities if _loses_counts(old, key, kb)}
    taught_rows = {kb.row(key) for key in linker.fine_tuned_entities - untaught} - {NO_ENTITY}
    attached.fine_tuned_entities = frozenset(map(kb.key, taught_rows))
    groups = {
        "the names and counts that fine-tuning taught": sorted(untaught),
        "the edits of ids that have another name there": strangers,
        "the restriction that shut entities out": list(map(edits.key, shut_out)) if is_lifted else [],
    }
    if lost := [f"{what} ({len(keys):,}, such as {keys[0]!r})" for what, keys in groups.items() if keys]:
        warnings.warn(
            f"{path} replaces the linker's entities, and drops {' and '.join(lost)}. To keep them with a "
            "newer list, run `spacy-el entities update PIPELINE LIST -o DIR`. To keep them beside other "
            "sources, give `spacy-el kb build` the option `--base PIPELINE`.",
            stacklevel=1,
        )
    return attached


def _is_another_entity(old: Catalog, key: str, kb: KnowledgeBase) -> bool:
    if (new_row := kb.row(key)) == NO_ENTITY:
        return False
    if (row := old.edits.row_of(old.edits.about(key))) == NO_ENTITY:
        return True
    stored = [old.kb.entity(row)._replace(name=old.kb.title(row))] if row < len(old.kb) else []
    found = kb.entity(new_row)._replace(name=kb.title(new_row))
    return not any(
        share_a_name(entity, found) or new_row in kb.senses(entity.name).rows
        for entity in (old.entity(row), *stored)
    )


def _loses_counts(old: Catalog, key: str, kb: KnowledgeBase) -> bool:
    if (row := old.kb.row(key)) == NO_ENTITY or old.edits.survivor(row) in old.edits.removed:
        return False
    return (new_row := kb.row(key)) == NO_ENTITY or kb.link_counts[new_row] < old.kb.link_counts[row]
