"""The names of a user's own entities, indexed by their keys, their words and their spelling."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np

from spacy_el.gazetteer.normalize import NormalName, key_of, normalize
from spacy_el.gazetteer.postings import Postings, trigrams_of
from spacy_el.gazetteer.synonyms import find_synonyms
from spacy_el.kb.columns import split_values
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold
from spacy_el.kb.records import EntityFlag
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.store import Part, Store, digest
from spacy_el.storage.texts import Texts

NAMES_FOLDER = "names"
MAX_NAME_LENGTH = 300
MAX_WORDS_OF_HEAD = 3
_INITIALS_LENGTHS = range(3, 8)
_MAX_LETTERS_OF_SYMBOL = 5


class Standing(IntEnum):
    """How an entity has a name. A taught one is known only from counted links, as of labels."""

    TAUGHT, ALIAS, MAIN = -1, 0, 1


class ListedEntity(NamedTuple):
    """`names` start with the main one.

    uses: a name's counted links, in all and in lower case. Those of its keys that `names` lacks are taught
    """

    row: int
    key: str
    popularity: float
    names: Sequence[str]
    uses: Mapping[str, tuple[int, int]] = {}


def whole_keys(name: NormalName) -> set[int]:
    return {name.key, key_of(name.content), name.letters_key}


def acronyms_of(name: NormalName) -> set[str]:
    """With and without those of the function words, and of the legal form."""
    forms = {
        "".join([word.folded[0] for word in words]) for words in (name.content[: name.n_own], name.words)
    }
    forms |= {form + name.legal_form[:1] for form in forms}
    if name.legal_form:
        forms.add("".join([word[0] for word in name.text.lower().split() if word[0].isalpha()]))
    return {form for form in forms if len(form) in _INITIALS_LENGTHS}


def _head_keys(name: NormalName) -> set[int]:
    """Those of its first few words, and of its part before a comma."""
    lengths = {*range(1, MAX_WORDS_OF_HEAD + 1), name.n_main}
    return {key_of(name.content[:length]) for length in lengths if length < name.n_own}


# The terms of a name in each table.
_TABLES: dict[str, Callable[[NormalName], set[int]]] = {
    "keys": whole_keys,
    "heads": _head_keys,
    "initials": lambda name: {crc32(form.encode()) for form in acronyms_of(name)},
    "words": lambda name: {word.code for word in name.content},
}


class NameIndex(Store):
    """Names are as written, and numbered from the most popular entity down."""

    kind = "name index"
    version = 3

    def __len__(self) -> int:
        return len(self.names)

    @property
    def language(self) -> str:
        """The language by whose endings its words were cut."""
        return self.meta["language"]

    @property
    def has_meaning(self) -> bool:
        """Whether it is searched by words of a like meaning too."""
        return self.meta.get("has_meaning", True)

    @cached_property
    def names(self) -> Texts:
        return Texts(Ragged(self.parts["name_bytes"], self.parts["name_offsets"]))

    @cached_property
    def vocabulary(self) -> Texts:
        """Its folded words of letters, the commonest first."""
        return Texts(Ragged(self.parts["vocabulary_bytes"], self.parts["vocabulary_offsets"]))

    @cached_property
    def senses(self) -> Ragged:
        """For each name and entity: the row, the name's `Standing`, and the two counts of uses."""
        return Ragged(self.parts["senses"], self.parts["sense_offsets"])

    @cached_property
    def tables(self) -> dict[str, Postings]:
        return {table: Postings.from_parts(self.parts, table) for table in (*_TABLES, "trigrams")}

    @cached_property
    def synonyms(self) -> dict[int, list[int]]:
        """By a word's code, those of the words that the list uses in its place."""
        found: dict[int, list[int]] = {}
        for code, other in self.parts["synonyms"].T.tolist():
            found.setdefault(code, []).append(other)
        return found


def build_name_index(
    kb: KnowledgeBase, base: NameIndex | None = None, *, has_meaning: bool | None = None
) -> NameIndex | None:
    """Index the names of the entities that came from a user's list. None if there are no such entities.

    `base` is an earlier index, which is kept if it is that of `kb`, and else gives its setting.
    """
    if base is not None and base.meta["kb"] == kb.identity and has_meaning is None:
        return base
    if has_meaning is None:
        has_meaning = base is None or base.has_meaning
    aliases = kb.texts.get("aliases") or Texts.empty(len(kb))
    names = {row: [kb.title(row), *split_values(aliases[row])] for row in kb.own_rows.tolist()}
    uses: dict[int, dict[str, tuple[int, int]]] = {}
    for row, folded, n_uses, n_lowercase in _counted_names(kb):
        written = next((name for name in names[row] if fold(name) == folded), None)
        if written is None:
            written = folded if 2 * n_lowercase >= n_uses else _with_capitals(folded)
        uses.setdefault(row, {})[written] = n_uses, n_lowercase
    entities = (
        ListedEntity(row, kb.key(row), float(kb.popularity[row]), listed, uses.get(row, {}))
        for row, listed in names.items()
    )
    return index_names(entities, kb.site.language, kb=kb.identity, has_meaning=has_meaning)


def _counted_names(kb: KnowledgeBase) -> Iterator[tuple[int, str, int, int]]:
    """The folded names by which training texts or an alias table have linked the entries of a list."""
    rows, entry = kb.parts["alias_rows"], EntityFlag.OWN.value | EntityFlag.PRIVATE.value
    places = np.flatnonzero((kb.flags[rows] & entry == entry) & (kb.parts["alias_counts"] > 0))
    names = kb.alias_lexicon.texts(kb.parts["alias_offsets"].searchsorted(places, side="right") - 1)
    counts = (kb.parts[part][places].tolist() for part in ("alias_counts", "alias_lowercase_counts"))
    return zip(rows[places].tolist(), names, *counts, strict=True)


def _with_capitals(folded: str) -> str:
    """A knowledge base counts whether a name had capitals, and not which."""
    return folded.upper() if len(folded) <= _MAX_LETTERS_OF_SYMBOL else folded.title()


def stored_name_index(kb: KnowledgeBase) -> NameIndex | None:
    """The one that `kb build` left in the knowledge base's folder."""
    return NameIndex.open(kb.path / NAMES_FOLDER) if kb.path and (kb.path / NAMES_FOLDER).is_dir() else None


def index_names(
    entities: Iterable[ListedEntity], language: str = "en", *, kb: str = "", has_meaning: bool = True
) -> NameIndex | None:
    senses: dict[str, dict[int, tuple[int, ...]]] = {}
    for entity in sorted(entities, key=lambda entity: (-entity.popularity, entity.key)):
        listed = [
            (name, Standing.ALIAS if place else Standing.MAIN) for place, name in enumerate(entity.names)
        ]
        for name, standing in listed + [(name, Standing.TAUGHT) for name in entity.uses]:
            if written := " ".join(name.split())[:MAX_NAME_LENGTH]:
                sense = entity.row, standing, *entity.uses.get(name, (0, 0))
                senses.setdefault(written, {}).setdefault(entity.row, sense)
    if not senses:
        return None
    texts, names = Texts.of(senses).utf8, [normalize(name, language) for name in senses]
    flat = np.array([sense for of_name in senses.values() for sense in of_name.values()], np.int32)
    rows = Ragged.from_lengths(flat[:, 0], list(map(len, senses.values())))
    counts = Counter(word.folded for name in names for word in name.content)
    vocabulary = Texts.of([word for word, _ in counts.most_common() if len(word) > 2 and word.isalpha()]).utf8
    parts: dict[str, Part] = {
        "name_bytes": texts.values,
        "name_offsets": texts.offsets,
        "senses": flat,
        "sense_offsets": rows.offsets,
    }
    identity = digest(*parts.values(), kb, str(has_meaning))
    parts |= {"vocabulary_bytes": vocabulary.values, "vocabulary_offsets": vocabulary.offsets}
    parts["synonyms"] = find_synonyms(names, rows)
    parts |= Postings.of(trigrams_of([name.spaced for name in names])).to_parts("trigrams")
    for table, terms_of in _TABLES.items():
        terms = list(map(terms_of, names))
        flat_terms = np.fromiter(chain.from_iterable(terms), np.uint64)
        parts |= Postings.of(Ragged.from_lengths(flat_terms, list(map(len, terms)))).to_parts(table)
    meta = {"kb": kb, "n_names": len(names), "language": language, "has_meaning": has_meaning}
    return NameIndex(meta | {"identity": identity}, parts)
