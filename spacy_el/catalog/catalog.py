"""One view of all entities: the knowledge base, their profiles, and the edits made since training."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from spacy_el.catalog.contexts import unit_rows
from spacy_el.catalog.edits import Edits
from spacy_el.catalog.entity_text import encode_descriptions, tokenizer_identity
from spacy_el.catalog.kind_codes import (
    UNCLASSIFIED,
    KindEvidence,
    can_classify,
    classify,
    likely_kinds,
)
from spacy_el.catalog.list_statistics import ListStatistics
from spacy_el.catalog.popularity import PopularityScale, popularity_scale
from spacy_el.catalog.profiles import Profiles, Titles, TopicSpace
from spacy_el.catalog.selection import EntitySelection, stack_entities
from spacy_el.errors import UserError
from spacy_el.gazetteer.name_index import NameIndex
from spacy_el.kb.ids import key_for_new, resolve
from spacy_el.kb.knowledge_base import KnowledgeBase, Senses
from spacy_el.kb.records import NIL, NO_ENTITY, Entity, EntityFlag
from spacy_el.model.batch import EntityBatch
from spacy_el.model.kinds import KINDS, shipped_classifier
from spacy_el.storage.ragged import Ragged, find_sorted
from spacy_el.text.pieces import PieceTokenizer

# A description counts as much as a few links.
_DESCRIPTION_WEIGHT = 3.0
_DESCRIPTION_PIECES = 48
_SPELLINGS_OF_NIL = {"nil", "none", "null", "nan", "n/a", "--nme--"}


class Catalog:
    """`table_rows`, sorted, says whose each learned row is. None gives row `i` to the entity in row `i`."""

    # Training hides knowledge through a subclass, which changes these and the methods that read statistics.
    hidden_articles = np.zeros(0, np.int64)
    searches_titles = True
    # How many titles of a search are checked for each one that is wanted.
    spare_titles = 4
    # Links of this age and younger have not been made yet.
    now = 0

    def __init__(
        self,
        kb: KnowledgeBase,
        profiles: Profiles | None,
        tokenizer: PieceTokenizer,
        edits: Edits | None = None,
        *,
        table_rows: np.ndarray | None = None,
        names: NameIndex | None = None,
    ) -> None:
        if profiles is not None and profiles.meta["kb"] != kb.identity:
            raise UserError(
                f"The entity profiles{f' in {profiles.path}' if profiles.path else ''} belong to another "
                "knowledge base. Restore the folders that were saved together, or train again."
            )
        self.kb = kb
        self.profiles = profiles
        self.tokenizer = tokenizer
        self.edits = edits or Edits(kb)
        self.table_rows = table_rows
        # The loose index of the knowledge base's own entities.
        self.names = names
        # The candidates of recent names, which hold unless it is restricted.
        self.proposals: dict[Any, Any] = {}

    def __len__(self) -> int:
        return self.edits.n_rows

    @property
    def has_contexts(self) -> bool:
        return self.profiles is not None and self.profiles.context_width > 0

    @property
    def is_restricted(self) -> bool:
        """Whether some entities may not be linked."""
        return bool(self.edits.removed) or self.edits.allowed is not None

    @property
    def has_entries(self) -> bool:
        return self._n_stored_entries > 0 or len(self) > len(self.kb)

    @property
    def has_only_entries(self) -> bool:
        return self._n_stored_entries == len(self.kb)

    @cached_property
    def _n_stored_entries(self) -> int:
        return int(self.are_entries(self.kb.own_rows).sum())

    @cached_property
    def n_links_of_entries(self) -> int:
        rows = self.kb.own_rows
        return int(self.kb.link_counts[rows[self.are_entries(rows)]].sum())

    @cached_property
    def listed(self) -> ListStatistics:
        return ListStatistics(self)

    def row(self, key: str) -> int:
        """The row of an entity, even a removed one, by any id that `resolve` takes. Else NO_ENTITY."""
        return self.edits.survivor(self.own_row(key))

    def own_row(self, key: str) -> int:
        """Like `row`, but an entity that was merged into another keeps its own."""
        return resolve(key, self.kb.site, (self.edits, self.kb.ids))

    def canonical(self, text: str) -> str:
        """The key of the entity that an id means, or the key that it would get, or NIL for "nil"."""
        if (row := self.row(text)) != NO_ENTITY:
            return self.key(row)
        return NIL if text.strip().casefold() in _SPELLINGS_OF_NIL else key_for_new(text, self.kb.site)

    def key(self, row: int) -> str:
        return self.edits.key(self.edits.survivor(row))

    def entity(self, row: int) -> Entity:
        """What `add_entity` was given, or else the stored record with its name."""
        return self.edits.added.get(row) or self.kb.entity(row)._replace(name=self.kb.title(row))

    def title(self, row: int) -> str:
        """What the models read. A joined entity has its article's title, and its entry's `name`."""
        return self.kb.indexed_title(row) if row < len(self.kb) else self.edits.added[row].name

    def name(self, row: int) -> str:
        return self.edits.added[row].name if row in self.edits.added else self.kb.title(row)

    def label(self, row: int) -> str:
        """Empty for an entity without one, and for NO_ENTITY."""
        return self._stated(row).label or (self.kb.label(row) if 0 <= row < len(self.kb) else "")

    def description(self, row: int) -> str:
        return self._stated(row).description or (self.kb.description(row) if row < len(self.kb) else "")

    def url(self, row: int) -> str | None:
        return self._stated(row).url or (self.kb.url(row) if 0 <= row < len(self.kb) else None)

    def qid(self, row: int) -> str | None:
        """The entity's Wikidata id, or else that of one that was merged into it."""
        number = self._stated(row).qid
        qid = f"Q{number}" if number else self.kb.qid(row) if 0 <= row < len(self.kb) else None
        return qid or next(filter(None, map(self.qid, self.edits.twins(row))), None)

    def kinds(self, rows: Sequence[int]) -> list[str | None]:
        """None where too little is known, and for NO_ENTITY. A label that is one of KINDS stands."""
        places = np.array(rows, np.int64)
        flags = self._column(self.kb.flags, places).astype(np.int64)
        is_own = ~self.is_stored(places) | (flags & EntityFlag.PRIVATE.value > 0)
        codes = self.kind_codes(places)
        if (is_listed := self.is_stored(places) & is_own).any() and self.listed.is_foreign:
            codes[is_listed] = UNCLASSIFIED
        guesses = likely_kinds(codes, is_own)
        labels = (self.label(row).lower() for row in rows)
        return [label if label in KINDS else guess for label, guess in zip(labels, guesses, strict=True)]

    def kind_codes(self, rows: np.ndarray) -> np.ndarray:
        """Entities that were added, or stored without kinds, are classified as they are asked for."""
        codes = self.stored_kinds(rows)
        waiting = np.flatnonzero((codes == UNCLASSIFIED) & (rows >= 0))
        if len(waiting) and can_classify(self.kb.site.language, tokenizer_identity(self.tokenizer)):
            codes[waiting] = classify(self._kind_evidence(rows[waiting]), np.arange(len(waiting)))
        return codes

    def stored_kinds(self, rows: np.ndarray) -> np.ndarray:
        if self.profiles is None or not len(self.kb):
            return np.zeros(len(rows), np.uint8)
        return self.profiles.kinds.take(rows, mode="clip") * self.is_stored(rows)

    def recent_links(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many texts from JSONL link each entity, and the same with the older ones counting less."""
        assert self.profiles is not None
        counts, weights = self.profiles.recent_links.counts(rows, self.now)
        return counts * (known := self.has_counts(rows)), weights * known

    def knows(self, folded: str) -> bool:
        """Whether any entity that may be linked has this alias."""
        rows = np.append(self.stored_senses(folded).rows, self.edits.senses(folded))
        return bool(self.edits.usable(rows).any())

    def uses(self, folded: str) -> int:
        """How often the alias was linked, plus one if it is known at all."""
        return int(self.stored_senses(folded).counts.sum()) + self.knows(folded)

    def restrict_to(self, keys: Iterable[str] | None) -> None:
        allowed = None
        if keys is not None:
            rows = np.fromiter(map(self.own_row, [keys] if isinstance(keys, str) else keys), np.int64)
            allowed = np.zeros(len(self), bool)
            allowed[rows[rows != NO_ENTITY]] = True
            if not allowed.any():
                raise UserError(
                    f"None of the {len(rows)} ids to restrict linking to is an entity of this model. "
                    'Ids are as in `ent.kb_id_`, like "Paris_Hilton".'
                )
        self.edits.allowed, self.edits.excluded_ids = allowed, set()

    def is_stored(self, rows: np.ndarray) -> np.ndarray:
        return (rows >= 0) & (rows < len(self.kb))

    def is_entry(self, row: int) -> bool:
        return self.has_entries and bool(self.are_entries(np.array([row]))[0])

    def are_entries(self, rows: np.ndarray) -> np.ndarray:
        """Whether each is an entry: an entity that comes from a user alone, built from a list or added."""
        return self._are_added_or(EntityFlag.OWN.value | EntityFlag.PRIVATE.value, rows)

    def are_listed(self, rows: np.ndarray) -> np.ndarray:
        """Whether each is an entry, or an article that one was joined to."""
        return self._are_added_or(EntityFlag.OWN.value, rows)

    def _are_added_or(self, flags: int, rows: np.ndarray) -> np.ndarray:
        if not len(self.kb):
            return rows >= 0
        return (rows >= len(self.kb)) | (rows >= 0) & (self.kb.flags.take(rows, mode="clip") & flags == flags)

    def exists(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """Whether each entity may be linked."""
        return self.edits.usable(rows)

    def has_counts(self, rows: np.ndarray) -> np.ndarray:
        """Whether what was counted about each entity may be read."""
        return np.ones(len(rows), bool)

    def senses(self, folded: str) -> Senses:
        return self.stored_senses(folded)

    def stored_senses(self, folded: str) -> Senses:
        """Those of the knowledge base, less the entities from which a user has taken the name."""
        senses = self.kb.senses_of_folded(folded)
        if hidden := self.edits.hidden_rows.get(folded):
            return Senses(*(values[~np.isin(senses.rows, hidden)] for values in vars(senses).values()))
        return senses

    def as_known(self, rows: np.ndarray, counts: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each sense of a name may be proposed, and its count and sources."""
        return self.usable(rows), counts, sources

    def link_counts(self, rows: np.ndarray) -> np.ndarray:
        return self._links(rows) * self.has_counts(rows)

    @property
    def scale(self) -> PopularityScale:
        return popularity_scale(self.kb, False)

    def popularity(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each entity's popularity, or 0, and whether it is stated and not just estimated from its links."""
        values = self._column(self.kb.popularity, rows)
        if self.edits.added:
            stated = np.array([self._stated(row).popularity for row in rows.tolist()], np.float32)
            values = np.where(stated > 0, stated, values)
        return np.where(values > 0, values, self._links(rows) * self.scale.per_link), values > 0

    def describe(
        self, rows: np.ndarray, unknown_titles: Sequence[str] = (), space: TopicSpace | None = None
    ) -> EntitySelection:
        """`unknown_titles` are those of the NO_ENTITY rows. With `space`, descriptions add to contexts."""
        vectors = self.edits.vectors
        edited = (
            [(i, vectors[row]) for i, row in enumerate(rows.tolist()) if row in vectors] if vectors else []
        )
        titles = descriptions = contexts = added_rows = None
        stored = self.is_stored(rows)
        counted = stored & self.has_counts(rows)
        if self.profiles is not None:
            titles = self._titles(rows, stored, unknown_titles)
            contexts = np.zeros((len(rows), self.profiles.context_width), np.float32)
            contexts[counted] = self._context_sums(rows[counted])
            descriptions = self.descriptions(rows)
            if space is not None and len(descriptions.values):
                contexts += _DESCRIPTION_WEIGHT * space.vectors(descriptions)
        if edited and not self.has_contexts:
            added_rows = np.zeros((len(rows), len(edited[0][1])), np.float32)
        target = contexts if added_rows is None else added_rows
        for index, vector in edited:
            assert target is not None
            target[index] += vector
        learned = self._learned_rows(np.where(counted, rows, NO_ENTITY))
        units = None if contexts is None else unit_rows(contexts)
        return EntitySelection(rows, learned, titles, descriptions, units, added_rows)

    def descriptions(self, rows: np.ndarray) -> Ragged:
        """The first pieces of each entity's label, description and examples."""
        stored = self._stored_descriptions(rows, self.is_stored(rows))
        return stored if self.edits.added.keys().isdisjoint(rows.tolist()) else self._with_added(stored, rows)

    def entity_batch(self, rows: np.ndarray) -> EntityBatch:
        return stack_entities([self.describe(rows)])

    def _kind_evidence(self, rows: np.ndarray) -> KindEvidence:
        if (profiles := self.profiles) is None:
            entities = list(map(self.entity, rows.tolist()))
            texts = [f"{entity.label} {entity.description}" for entity in entities]
            titles = Titles.encode([entity.name for entity in entities], self.tokenizer)
            return KindEvidence(titles, encode_descriptions(texts, self.tokenizer))
        knows_space = profiles.space_identity == shipped_classifier().topic_space
        contexts = (lambda places: unit_rows(profiles.context_sums(rows[places]))) if knows_space else None
        return KindEvidence(self._titles(rows, self.is_stored(rows), ()), self.descriptions(rows), contexts)

    def _stated(self, row: int) -> Entity:
        """What `add_entity` was given."""
        return self.edits.added.get(row, _NOTHING_STATED)

    def _column(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        stored, found = self.is_stored(rows), np.zeros(len(rows), np.float32)
        found[stored] = values[rows[stored]]
        return found

    def _links(self, rows: np.ndarray) -> np.ndarray:
        return self._column(self.kb.link_counts, rows)

    def _context_sums(self, rows: np.ndarray) -> np.ndarray:
        assert self.profiles is not None
        return self.profiles.context_sums(rows)

    def _stored_descriptions(self, rows: np.ndarray, shown: np.ndarray) -> Ragged:
        assert self.profiles is not None
        found, lengths = self.profiles.descriptions.take(rows[shown]), np.zeros(len(rows), np.int64)
        lengths[shown] = found.lengths
        return Ragged.from_lengths(found.values, lengths)

    def _learned_rows(self, rows: np.ndarray) -> np.ndarray:
        if self.table_rows is None:
            return rows
        is_learned, places = find_sorted(self.table_rows, rows)
        learned = np.full(len(rows), NO_ENTITY)
        learned[is_learned] = places
        return learned

    def _titles(self, rows: np.ndarray, stored: np.ndarray, unknown_titles: Sequence[str]) -> Titles:
        assert self.profiles is not None
        titles = self.profiles.titles.take(rows[stored])
        if stored.all():
            return titles
        unknown, added = iter(unknown_titles), self.edits.added
        names = [next(unknown) if row == NO_ENTITY else added[row].name for row in rows[~stored].tolist()]
        titles = Titles.concatenate([titles, Titles.encode(names, self.tokenizer)])
        return titles.take(np.argsort(np.argsort(~stored, kind="stable")))

    def _with_added(self, stored: Ragged, rows: np.ndarray) -> Ragged:
        lists = []
        for index, entity in enumerate(map(self._stated, rows.tolist())):
            words = " ".join([entity.label, entity.description, *entity.examples]).split()[
                :_DESCRIPTION_PIECES
            ]
            pieces = self.tokenizer.encode_words(words).ids if words else stored.values[:0]
            lists.append(np.concatenate([pieces, stored[index]])[:_DESCRIPTION_PIECES])
        return Ragged.from_lengths(np.concatenate(lists), [len(pieces) for pieces in lists])


_NOTHING_STATED = Entity("")
