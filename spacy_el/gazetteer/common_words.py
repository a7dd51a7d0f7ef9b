"""Tells whether a common word of a text means the user's entity that has it as a name."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.catalog.profiles import unit_rows
from spacy_el.gazetteer.name_index import embed
from spacy_el.gazetteer.name_keys import name_key, stem
from spacy_el.kb.names import fold
from spacy_el.kb.records import Entity
from spacy_el.model.network import Network
from spacy_el.text.pieces import PieceTokenizer

_N_SAMPLED, _N_EVERYDAY_WORDS = 128, 150
# A list of this many entities shows what is typical of it.
_LARGE_LIST = 500
# The names of diseases or tools are far more typical of their list than this, and those of towns less.
_TYPICALITY_OF_TERMS = 3.0
_MAX_GLOSS_WORDS, _N_GLOSSED_SENSES = 32, 3
_MAX_CACHED_TEXTS = 20_000


class CommonWords:
    """It must be made anew after an edit. `vectors` remembers encoded texts, and may outlive it."""

    def __init__(self, network: Network, catalog: Catalog, vectors: dict[str, np.ndarray]) -> None:
        self.network, self.catalog, self._vectors = network, catalog, vectors
        self._typicality: dict[str, float] = {}

    @cached_property
    def rows(self) -> np.ndarray:
        """All the user's entities."""
        return np.union1d(self.catalog.kb.own_rows, np.array(list(self.catalog.edits.added), np.int64))

    @property
    def is_large(self) -> bool:
        return len(self.rows) >= _LARGE_LIST

    @cached_property
    def has_arbitrary_names(self) -> bool:
        """Whether it is a large list whose names, like most proper names, say little of what they name."""
        if not self.is_large:
            return False
        scores = list(map(self._measure, (name for name, _ in self._sample), self._sampled_names))
        return bool(np.median(scores) < _TYPICALITY_OF_TERMS)

    def is_everyday_word(self, word: str, n_words: int = _N_EVERYDAY_WORDS) -> bool:
        """Whether it is as common as "all" or "will", which no sentence makes a name."""
        return word in _vocabulary(self.network.tokenizer)[:n_words]

    def typicality(self, names: Sequence[str]) -> dict[str, float]:
        """How much nearer to the list's other names each is than words are in general, in deviations."""
        if len(self._typicality) > _MAX_CACHED_TEXTS:
            self._typicality = {}
        if new := [name for name in dict.fromkeys(names) if name not in self._typicality]:
            self._typicality.update(zip(new, map(self._measure, new, embed(new, self.network)), strict=True))
        return self._typicality

    def fit(self, context: str, name: str, rows: np.ndarray) -> float:
        """How near the context is to what is said of the name's entities, or of the list's others."""
        glosses = (_gloss(self.catalog.entity(row), name) for row in rows[:_N_GLOSSED_SENSES].tolist())
        vectors = self._encode([context, *filter(None, glosses)])
        # In a short list, any word of a sentence on the list's subject would fit the list.
        if (self.is_large or len(vectors) == 1) and (others := self._others(name)).any():
            vectors = np.vstack([vectors, self._sampled_glosses[others].mean(axis=0)])
        centre = self._general.mean(axis=0)
        vectors = unit_rows(vectors - centre)
        # To an encoder that finds all words alike, as one with few layers does, all sentences are alike too.
        return float((vectors[1:] @ vectors[0]).max(initial=0) - centre @ centre / 2)

    def _measure(self, name: str, vector: np.ndarray) -> float:
        if not (others := self._others(name)).any():
            return 0.0
        direction = self._sampled_names[others].mean(axis=0) - self._general.mean(axis=0)
        usual = self._general @ direction
        return float((vector @ direction - usual.mean()) / max(usual.std(), 1e-6))

    def _others(self, name: str) -> np.ndarray:
        """In a short list, an entity would otherwise vouch for itself."""
        return self._sampled_keys != np.uint64(name_key(name))

    @cached_property
    def _sample(self) -> list[tuple[str, str]]:
        """The folded name and the gloss of some entities from all over the list."""
        entities = map(self.catalog.entity, self.rows[:: -(-len(self.rows) // _N_SAMPLED)].tolist())
        return [(fold(one.name), _gloss(one._replace(aliases=()), "")) for one in entities]

    @cached_property
    def _sampled_keys(self) -> np.ndarray:
        return np.array([name_key(name) for name, _ in self._sample], np.uint64)

    @cached_property
    def _sampled_names(self) -> np.ndarray:
        return self._encode([name for name, _ in self._sample])

    @cached_property
    def _sampled_glosses(self) -> np.ndarray:
        return self._encode([gloss for _, gloss in self._sample])

    @cached_property
    def _general(self) -> np.ndarray:
        """The vectors of some common words."""
        words = [word for word in _vocabulary(self.network.tokenizer) if len(word) > 2] or ["word"]
        return self._encode(words[:: -(-len(words) // _N_SAMPLED)])

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        if len(self._vectors) > _MAX_CACHED_TEXTS:
            self._vectors.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, embed(new, self.network), strict=True))
        return np.array([self._vectors[text] for text in texts]).reshape(-1, self.network.encoder.width)


@lru_cache(4)
def _vocabulary(tokenizer: PieceTokenizer) -> list[str]:
    """The whole words among the commoner two thirds of the pieces, the commonest first."""
    pieces = map(tokenizer.backend.id_to_token, range(tokenizer.n_ids * 2 // 3))
    return [piece for piece in pieces if piece and len(piece) > 1 and piece.isalpha()]


def _gloss(entity: Entity, name: str) -> str:
    """What is said of an entity, without the words of this folded name, which any context would share."""
    text = " ".join([entity.description, *entity.examples]).strip() or ", ".join(
        [entity.name, *entity.aliases]
    )
    left_out = set(map(stem, name.split()))
    return " ".join([word for word in text.split()[:_MAX_GLOSS_WORDS] if stem(fold(word)) not in left_out])
