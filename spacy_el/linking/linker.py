"""A trained network with its catalog: everything that linking needs, and that a pipeline stores."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.edits import Edits
from spacy_el.catalog.evidence import LeftOut
from spacy_el.catalog.profiles import Profiles, TopicSpace
from spacy_el.catalog.vector_search import EntitySearch
from spacy_el.gazetteer.common_words import CommonWords
from spacy_el.gazetteer.name_index import NAMES_FOLDER, NameIndex
from spacy_el.gazetteer.name_search import NameSearch
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.linking.attaching import attach
from spacy_el.linking.features import check_feature_names
from spacy_el.linking.lists import PassageLists, list_candidates
from spacy_el.linking.pairs import Pairs
from spacy_el.linking.proposing import Proposer
from spacy_el.model.files import load_network, save_network
from spacy_el.model.network import Network
from spacy_el.storage.store import META_FILE, load_array, read_meta, save_array, write_meta
from spacy_el.text.coreference import LongerNames
from spacy_el.text.mentions import Occurrence

KIND, VERSION = "linker", 2
_SEARCHES = ("search", "name_search", "common_words")
_LINKS_THAT_TEACH = 500
_TABLE_ROWS_FILE = "table_rows.npy"


class Linker:
    def __init__(
        self,
        network: Network,
        catalog: Catalog,
        *,
        temperature: float = 1.0,
        fine_tuned_entities: frozenset[str] = frozenset(),
    ) -> None:
        check_feature_names(network.architecture.features)
        self.network = network
        self.catalog = catalog
        # Divides the logits, so that probabilities match how often they are right.
        self.temperature = temperature
        self.fine_tuned_entities = fine_tuned_entities
        self._text_vectors: dict[str, np.ndarray] = {}

    @cached_property
    def topic_space(self) -> TopicSpace | None:
        profiles = self.catalog.profiles
        return None if profiles is None else profiles.topic_space(self.network.encoder.piece_embeddings)

    @cached_property
    def search(self) -> EntitySearch:
        return EntitySearch(self.network, self.catalog)

    @cached_property
    def name_search(self) -> NameSearch:
        return NameSearch(self.network, self.catalog)

    @cached_property
    def common_words(self) -> CommonWords:
        return CommonWords(self.network, self.catalog, self._text_vectors)

    @cached_property
    def knows_own_mentions(self) -> bool:
        """Whether fine-tuning has shown it enough mentions of a user's own entities to find them itself."""
        kb = self.catalog.kb
        own = kb.own_rows[self.catalog.is_own(kb.own_rows)]
        return bool(self.fine_tuned_entities) and kb.link_counts[own].sum() >= _LINKS_THAT_TEACH

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.__dict__.items() if name not in (*_SEARCHES, "topic_space")
        }

    def with_kb(self, path: Path | str) -> "Linker":
        """These weights with the entities of another knowledge base, in place of their own and any edits."""
        network, catalog = attach(self.network, self.catalog, Path(path))
        return Linker(network, catalog, temperature=self.temperature)

    def forget_search(self) -> None:
        """Call after any change to the weights or the entities."""
        for name in _SEARCHES:
            self.__dict__.pop(name, None)
        if self.network.trains_encoder:
            self._text_vectors.clear()

    def list_candidates(
        self,
        ids: np.ndarray,
        mentions: Sequence[Occurrence],
        *,
        longer_names: LongerNames | None = None,
        searched: Sequence[Sequence[int]] = (),
        left_out: LeftOut | None = None,
    ) -> PassageLists:
        """The candidates and features of one passage's mentions."""
        architecture = self.network.architecture
        pairs = Pairs(
            Proposer(self.catalog, architecture.max_candidates, architecture.wide_candidates, left_out),
            self.topic_space,
            ids,
            mentions,
            longer_names=(longer_names or LongerNames()) if "inherited" in architecture.features else None,
            searched=searched,
        )
        return list_candidates(pairs, architecture.features)

    def search_candidates(self, mentions: Sequence[Occurrence], spans: Tensor, mode: str) -> list[list[int]]:
        """More candidate rows for each mention, by its vector among all entities.

        In "aliases" mode only a model without a title index searches, for names that its table lacks.
        """
        catalog = self.catalog
        wanted = [
            index
            for index, mention in enumerate(mentions)
            if mention.name.given is None
            and (mode == "all" or (catalog.profiles is None and not catalog.knows(mention.name.folded)))
        ]
        found: list[list[int]] = [[] for _ in mentions]
        if wanted:
            best = self.search.best_rows(spans[wanted], self.network.architecture.max_candidates)
            for index, rows in zip(wanted, best, strict=True):
                found[index] = rows
        return found

    def save(self, path: Path, *, borrow_encoder: bool = False) -> None:
        path.mkdir(parents=True, exist_ok=True)
        (path / META_FILE).unlink(missing_ok=True)
        catalog, identity = self.catalog, self.catalog.kb.identity
        catalog.kb.save(path / "kb")
        if catalog.profiles is not None:
            catalog.profiles.save(path / "profiles")
        else:
            shutil.rmtree(path / "profiles", ignore_errors=True)
        if catalog.names is not None:
            catalog.names.save(path / NAMES_FOLDER)
        if catalog.table_rows is not None:
            save_array(path / _TABLE_ROWS_FILE, catalog.table_rows)
        catalog.edits.save(path / "edits", identity)
        save_network(self.network, path / "network", identity, borrow_encoder=borrow_encoder)
        meta = {
            "kb": identity,
            "has_names": catalog.names is not None,
            "has_table_rows": catalog.table_rows is not None,
            "temperature": self.temperature,
            "fine_tuned_entities": sorted(self.fine_tuned_entities),
        }
        write_meta(path / META_FILE, KIND, VERSION, meta)

    @classmethod
    def load(cls, path: Path, *, in_memory: bool = False) -> Self:
        meta = read_meta(path / META_FILE, KIND, VERSION)
        kb = KnowledgeBase.open(path / "kb", in_memory=in_memory)
        network = load_network(path / "network", kb.identity, in_memory=in_memory)
        profiles = None
        if network.architecture.needs_profiles:
            profiles = Profiles.open(path / "profiles", in_memory=in_memory)
        catalog = Catalog(kb, profiles, network.tokenizer, Edits.load(path / "edits", kb.identity, len(kb)))
        if meta.get("has_names"):
            catalog.names = NameIndex.open(path / NAMES_FOLDER, in_memory=in_memory)
        if meta.get("has_table_rows"):
            catalog.table_rows = load_array(path / _TABLE_ROWS_FILE, in_memory=True)
        entities = frozenset(meta["fine_tuned_entities"])
        return cls(network, catalog, temperature=meta["temperature"], fine_tuned_entities=entities)
