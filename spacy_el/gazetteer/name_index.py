"""The names of a user's own entities, indexed by their words, their spelling and their meaning."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain

import marisa_trie
import numpy as np
from tqdm import tqdm

from spacy_el.catalog.profiles import unit_rows
from spacy_el.gazetteer.name_keys import name_key, trigrams, word_code
from spacy_el.gazetteer.name_synonyms import find_synonyms
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.records import EntityFlag
from spacy_el.model.network import Network
from spacy_el.storage.ragged import Ragged
from spacy_el.storage.store import Part, Store, digest

NAMES_FOLDER = "names"
# A core encodes about 300 names a second.
MOST_NAMES_FOR_MEANING = 100_000
# A search by spelling reads this many entries, those of the query's rarest trigrams.
_MAX_POSTINGS = 20_000
_BLOCK_NAMES = 2048
# One step of a stored vector, in standard deviations of a unit vector's entries.
_STEP = 0.05


class NameIndex(Store):
    """Folded names are numbered as in the trie `names`. Only an index with meaning has `vectors`."""

    kind = "name index"
    version = 1

    def __len__(self) -> int:
        return len(self.parts["names"])

    @cached_property
    def rows(self) -> Ragged:
        """The entities of each name, the most used and then the most popular first."""
        return Ragged(self.parts["rows"], self.parts["row_offsets"])

    @cached_property
    def synonyms(self) -> dict[int, list[int]]:
        """By `word_code`, those of the words that the list uses in its place."""
        found: dict[int, list[int]] = {}
        for code, other in self.parts["synonyms"].T.tolist():
            found.setdefault(code, []).append(other)
        return found

    def name(self, number: int) -> str:
        return self.parts["names"].restore_key(number)

    def has_keys(self, keys: np.ndarray) -> np.ndarray:
        """Whether any name has each of these `name_key`s."""
        return _find(self.parts["keys"], keys)[1]

    def with_key(self, key: int) -> np.ndarray:
        keys, wanted = self.parts["keys"], np.uint64(key)
        return self.parts["key_names"][keys.searchsorted(wanted) : keys.searchsorted(wanted, side="right")]

    def word_counts(self, words: Sequence[str]) -> np.ndarray:
        """How often the names hold each word, in any of its forms."""
        places, found = _find(self.parts["words"], np.array([word_code(word) for word in words], np.uint64))
        return self.parts["word_counts"][places] * found

    def trigram_weights(self, codes: np.ndarray) -> np.ndarray:
        places, found = _find(self.parts["trigrams"], codes)
        offsets = self.parts["trigram_offsets"]
        return _weights((offsets[places + 1] - offsets[places]) * found, len(self))

    def spelling_similarity(self, codes: np.ndarray, numbers: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """The cosine of these trigrams with those of each of `names`, whose `numbers` are given too."""
        weights, theirs = self.trigram_weights(codes), trigrams(names)
        places, found = _find(codes, theirs.values)
        shared = np.bincount(theirs.owners, weights[places] ** 2 * found, len(names))
        return shared / (self.parts["trigram_norms"][numbers] * np.linalg.norm(weights))

    def by_spelling(self, codes: np.ndarray, n_best: int) -> np.ndarray:
        """The names that share the most with these trigrams, for their length, in no order."""
        places, found = _find(self.parts["trigrams"], codes)
        postings = Ragged(self.parts["trigram_names"], self.parts["trigram_offsets"])
        places = places[found]
        counts = postings.offsets[places + 1] - postings.offsets[places]
        order = np.argsort(counts, kind="stable")
        order = order[: max(counts[order].cumsum().searchsorted(_MAX_POSTINGS), 1)]
        read = postings.take(places[order], _MAX_POSTINGS)
        if not len(read):
            return read.values
        entries = np.sort(read.values.astype(np.int64) << 32 | read.owners)
        firsts = np.flatnonzero(np.diff(entries >> 32, prepend=-1))
        names = entries[firsts] >> 32
        shared = np.add.reduceat((_weights(counts[order], len(self)) ** 2)[entries & 0xFFFFFFFF], firsts)
        return names[_best(shared / self.parts["trigram_norms"][names], n_best)]

    def has_meaning_for(self, network: Network) -> bool:
        """Whether it has vectors, and this network's encoder would give the same ones."""
        vectors = self.parts.get("vectors")
        if vectors is None or vectors.shape[1] != network.encoder.width:
            return False
        fresh = unit_rows(_in_8_bits(embed([self.name(0)], network)).astype(np.float32))
        return float(self.vectors(slice(1))[0] @ fresh[0]) > 0.98

    def vectors(self, numbers: np.ndarray | slice) -> np.ndarray:
        """(n_names, width) unit vectors"""
        return unit_rows(self.parts["vectors"][numbers].astype(np.float32))

    def by_meaning(self, queries: np.ndarray, n_best: int) -> np.ndarray:
        """(n_queries, at most n_best) the nearest names to `queries`, (n_queries, width), in no order."""
        best, scores = np.zeros((len(queries), 0), np.int64), np.zeros((len(queries), 0), np.float32)
        for start in range(0, len(self), _BLOCK_NAMES):
            block = queries @ self.parts["vectors"][start : start + _BLOCK_NAMES].astype(np.float32).T
            numbers = np.broadcast_to(np.arange(start, start + block.shape[1]), block.shape)
            best, scores = np.hstack([best, numbers]), np.hstack([scores, block])
            kept = _best(scores, n_best)
            best, scores = np.take_along_axis(best, kept, 1), np.take_along_axis(scores, kept, 1)
        return best


def build_name_index(
    kb: KnowledgeBase, network: Network, meaning: bool | None = None, *, base: NameIndex | None = None
) -> NameIndex | None:
    """Index all aliases of the entities that came from a user's list. None if there are no such entities.

    The vectors of `base` are kept. By default `meaning` is on if it takes minutes, unless `base` has none.
    """
    if not len(kb.own_rows):
        return None
    if base is not None and base.meta["kb"] == kb.identity and meaning is None:
        return base
    parts = kb.parts
    entries = np.flatnonzero(kb.flags[parts["alias_rows"]] & EntityFlag.OWN.value)
    rows = parts["alias_rows"][entries]
    aliases = parts["alias_offsets"].searchsorted(entries, side="right") - 1
    order = np.lexsort((-kb.popularity[rows], -parts["alias_counts"][entries].astype(np.int64), aliases))
    rows_of_name: dict[str, list[int]] = {}
    for alias, row in zip(aliases[order].tolist(), rows[order].tolist(), strict=True):
        rows_of_name.setdefault(kb.alias_lexicon.text(alias), []).append(row)
    if meaning is None:
        n_new = len(rows_of_name) - len(base or ())
        meaning = suits_meaning(n_new, network) and (base is None or "vectors" in base.parts)
    return index_names(rows_of_name, network if meaning else None, base, kb.identity)


def stored_name_index(kb: KnowledgeBase) -> NameIndex | None:
    """The one that `kb build` left in the knowledge base's folder."""
    return NameIndex.open(kb.path / NAMES_FOLDER) if kb.path and (kb.path / NAMES_FOLDER).is_dir() else None


def suits_meaning(n_names: int, network: Network) -> bool:
    return n_names <= MOST_NAMES_FOR_MEANING and network.architecture.warm_start


def index_names(
    rows_of_name: Mapping[str, Sequence[int]], network: Network | None, base: NameIndex | None, kb: str = ""
) -> NameIndex | None:
    """With a network, the index has meaning: it encodes the folded names for which `base` has no vector."""
    if not rows_of_name:
        return None
    trie = marisa_trie.Trie(rows_of_name)
    names = [trie.restore_key(number) for number in range(len(trie))]
    lists = [rows_of_name[name] for name in names]
    rows = Ragged.from_lengths(np.fromiter(chain.from_iterable(lists), np.int32), list(map(len, lists)))
    parts: dict[str, Part] = {
        "names": trie,
        "rows": rows.values,
        "row_offsets": rows.offsets.astype(np.uint32),
    }
    parts |= _word_parts(names, rows) | _spelling_parts(names)
    if network is not None:
        parts["vectors"] = _vectors(names, network, base)
    return NameIndex({"identity": digest(*parts.values(), kb), "kb": kb, "n_names": len(names)}, parts)


def embed(texts: Sequence[str], network: Network) -> np.ndarray:
    """(n_texts, width) unit vectors"""
    return network.encoder.embed([network.tokenizer.encode_text(text) for text in texts], network.tokenizer)


def _word_parts(names: Sequence[str], rows: Ragged) -> dict[str, Part]:
    keys = np.fromiter(map(name_key, names), np.uint64, len(names))
    order = np.argsort(keys, kind="stable").astype(np.int32)
    codes = np.fromiter((word_code(word) for name in names for word in name.split()), np.uint64)
    words, counts = np.unique(codes, return_counts=True)
    return {
        "keys": keys[order],
        "key_names": order,
        "words": words,
        "word_counts": counts.astype(np.uint32),
        "synonyms": find_synonyms(names, keys, rows),
    }


def _spelling_parts(names: Sequence[str]) -> dict[str, Part]:
    blocks = range(0, len(names), _BLOCK_NAMES)
    found = Ragged.concatenate([trigrams(names[start : start + _BLOCK_NAMES]) for start in blocks])
    entries = np.sort(found.values.astype(np.uint64) << np.uint64(32) | found.owners.astype(np.uint64))
    codes, counts = np.unique(found.values, return_counts=True)
    postings = Ragged.from_lengths(entries.astype(np.uint32), counts)
    squares = np.bincount(postings.values, np.repeat(_weights(counts, len(names)) ** 2, counts), len(names))
    return {
        "trigrams": codes,
        "trigram_names": postings.values,
        "trigram_offsets": postings.offsets,
        "trigram_norms": np.sqrt(squares).astype(np.float32),
    }


def _vectors(names: Sequence[str], network: Network, base: NameIndex | None) -> np.ndarray:
    vectors = np.empty((len(names), network.encoder.width), np.int8)
    known = np.full(len(names), -1)
    if base is not None and base.has_meaning_for(network):
        known = np.array([base.parts["names"].get(name, -1) for name in names])
        vectors[known >= 0] = base.parts["vectors"][known[known >= 0]]
    new = np.flatnonzero(known < 0)
    with tqdm(desc="Encoding names", total=len(new), unit=" names", delay=3, disable=None) as bar:
        for start in range(0, len(new), _BLOCK_NAMES):
            block = new[start : start + _BLOCK_NAMES]
            vectors[block] = _in_8_bits(embed([names[number] for number in block], network))
            bar.update(len(block))
    return vectors


def _in_8_bits(vectors: np.ndarray) -> np.ndarray:
    return (vectors * vectors.shape[1] ** 0.5 / _STEP).round().clip(-127, 127).astype(np.int8)


def _weights(counts: np.ndarray, n_names: int) -> np.ndarray:
    """Inverse document frequency"""
    return np.log((n_names + 1) / (counts + 1), dtype=np.float32) + 1


def _find(ordered: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
    return places, ordered[places] == wanted


def _best(scores: np.ndarray, n_best: int) -> np.ndarray:
    """The places of the highest scores along the last axis."""
    return np.argpartition(-scores, min(n_best, scores.shape[-1]) - 1)[..., :n_best]
