"""Joins trained weights to a knowledge base that they were not trained with."""

import copy
import warnings
from pathlib import Path

import numpy as np
import torch

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.counting import build_profiles
from spacy_el.catalog.profiles import Profiles
from spacy_el.errors import UserError
from spacy_el.gazetteer.name_index import build_name_index, stored_name_index
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import NO_ENTITY, EntityFlag
from spacy_el.model.network import Network
from spacy_el.model.table import EntityTable


def attach(network: Network, current: Catalog, path: Path) -> tuple[Network, Catalog]:
    """The new network shares all but its table, of which it keeps the rows that the new entities have."""
    if current.profiles is None:
        raise UserError(
            f"These weights cannot link to {path}: like the paper's model, they know an entity only by its "
            "learned row. Use the starter or weights from small.cfg, or fine-tune with --paths.kb."
        )
    if not path.is_dir():
        raise UserError(f"The knowledge base {path} is not a folder. Make one with `spacy-el kb build`.")
    kb = KnowledgeBase.open(path)
    table_rows, places = follow_keys(current, len(network.table), kb)
    attached = copy.copy(network)
    attached.table = EntityTable(network.table.weight[torch.from_numpy(places)])
    profiles, stored = _profiles(kb, path, network, current.profiles), stored_name_index(kb)
    names = build_name_index(kb, stored)
    return attached, Catalog(kb, profiles, network.tokenizer, table_rows=table_rows, names=names)


def follow_keys(current: Catalog, n_learned: int, kb: KnowledgeBase) -> tuple[np.ndarray, np.ndarray]:
    """The sorted rows of `kb` that have a learned row, and where each stands in the old table."""
    old_rows = np.arange(n_learned) if current.table_rows is None else current.table_rows
    rows = np.array([kb.row(current.kb.key(row)) for row in old_rows.tolist()], np.int64)
    found = np.flatnonzero(rows != NO_ENTITY)
    # A user's id "Paris" is not Wikipedia's.
    found = found[(kb.flags[rows[found]] ^ current.kb.flags[old_rows[found]]) & EntityFlag.PRIVATE.value == 0]
    table_rows, firsts = np.unique(rows[found], return_index=True)
    return table_rows, found[firsts]


def _profiles(kb: KnowledgeBase, path: Path, network: Network, current: Profiles) -> Profiles:
    if (path / "profiles").is_dir():
        stored = Profiles.open(path / "profiles")
        if stored.space_identity == current.space_identity:
            return stored
        warnings.warn(
            f"{path} was built for other weights, so its titles are encoded again at each load, and counted "
            "contexts are not used. Build it again with --model set to these weights.",
            stacklevel=1,
        )
    return build_profiles(kb, current.topic_space(network.encoder.piece_embeddings), network.tokenizer, [])
