"""Each entity's kind as one byte: its place in KINDS, and how sure the classifier was of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from spacy_el.catalog.profiles import Titles
from spacy_el.kb.records import ENGLISH
from spacy_el.model.kinds import KINDS, N_SIDE_PIECES, KindBatch, shipped_classifier
from spacy_el.storage.ragged import Ragged

# The low four bits are the kind, and the high four its probability in fifteenths.
UNCLASSIFIED, _STEPS = 0, 15
NO_KIND = -1
_MIN_PROBABILITY = 0.45
# Users see only surer kinds than the models read. The classifier learned from Wikipedia, and is too sure of
# a user's own names.
_MIN_SHOWN_STEPS, _MIN_SHOWN_OWN_STEPS = 12, 15
_MIN_ROWS_TO_JUDGE, _MIN_SURE_SHARE = 50, 0.4
_BLOCK = 4096
_CODES = np.arange(256)
_KIND_OF_CODE = np.where(_CODES >> 4 >= _MIN_PROBABILITY * _STEPS, _CODES & 15, NO_KIND)


@dataclass(frozen=True)
class LinkSamples:
    """A few links of each entity. `links` holds, for each entity, places in the other two.

    sides: (n_links, N_SIDE_PIECES) the pieces before and after each; is_lowercase: (n_links,)
    """

    links: Ragged
    sides: np.ndarray
    is_lowercase: np.ndarray

    @classmethod
    def none(cls, n_entities: int) -> "LinkSamples":
        links = Ragged(np.zeros(0, np.int64), np.zeros(n_entities + 1, np.int64))
        return cls(links, np.zeros((0, N_SIDE_PIECES), np.int64), np.zeros(0, bool))

    def take(self, rows: np.ndarray) -> "LinkSamples":
        return LinkSamples(self.links.take(rows), self.sides, self.is_lowercase)


@dataclass(frozen=True)
class KindEvidence:
    """What the classifier reads of some entities. `contexts` gives unit vectors in its topic space."""

    titles: Titles
    descriptions: Ragged
    contexts: Callable[[np.ndarray], np.ndarray] | None = None
    samples: LinkSamples | None = None

    def batch(self, rows: np.ndarray) -> KindBatch:
        no_contexts = np.zeros((len(rows), shipped_classifier().context_width), np.float32)
        return kind_batch(
            self.titles.take(rows),
            self.descriptions.take(rows),
            no_contexts if self.contexts is None else self.contexts(rows),
            LinkSamples.none(len(rows)) if self.samples is None else self.samples.take(rows),
        )


def kind_numbers(codes: np.ndarray) -> np.ndarray:
    """Places in KINDS, or NO_KIND where too little is known."""
    return _KIND_OF_CODE[codes]


def sure_code(kind: str) -> int:
    return _STEPS << 4 | KINDS.index(kind)


def likely_kinds(codes: np.ndarray, is_own: np.ndarray) -> list[str | None]:
    """Each entity's kind, or None where the guess is not likely enough to be shown."""
    is_likely = codes >> 4 >= np.where(is_own, _MIN_SHOWN_OWN_STEPS, _MIN_SHOWN_STEPS)
    return [
        KINDS[code & 15] if likely else None for code, likely in zip(codes.tolist(), is_likely, strict=True)
    ]


def is_foreign_list(codes: np.ndarray) -> bool:
    """Whether the classifier is sure of few rows. Even those guesses are then often wrong, as for genes."""
    n_sure = int(np.count_nonzero(codes >> 4 >= _MIN_SHOWN_OWN_STEPS))
    return len(codes) >= _MIN_ROWS_TO_JUDGE and n_sure < _MIN_SURE_SHARE * len(codes)


def kind_probabilities(codes: np.ndarray) -> np.ndarray:
    """(n_entities, n_kinds): each has the probability of its likeliest kind, and zero for the others."""
    return np.eye(len(KINDS), dtype=np.float32)[codes & 15] * ((codes >> 4) / np.float32(_STEPS))[:, None]


def can_classify(language: str, tokenizer: str) -> bool:
    """The classifier knows English, in the pieces of BERT's uncased tokenizer."""
    return language in ENGLISH and tokenizer == shipped_classifier().tokenizer


@torch.no_grad()
def classify(evidence: KindEvidence, rows: np.ndarray) -> np.ndarray:
    """(n_rows,) codes. The higher of two is the surer one."""
    codes = np.zeros(len(rows), np.uint8)
    for start in range(0, len(rows), _BLOCK):
        # Callers may be inside autocast, and stored kinds must not depend on that.
        with torch.autocast("cpu", enabled=False):
            logits = shipped_classifier()(evidence.batch(rows[start : start + _BLOCK]))
        probabilities, kinds = logits.softmax(dim=1).max(dim=1)
        codes[start : start + _BLOCK] = ((probabilities * _STEPS).round().long() << 4 | kinds).numpy()
    return codes


def kind_batch(titles: Titles, descriptions: Ragged, contexts: np.ndarray, samples: LinkSamples) -> KindBatch:
    links = samples.links
    arrays = {
        "title_pieces": titles.pieces.values,
        "title_lengths": titles.pieces.lengths,
        "name_lengths": titles.name_lengths,
        "description_pieces": descriptions.values,
        "description_lengths": descriptions.lengths,
        "side_pieces": samples.sides[links.values],
        "n_links": links.lengths,
        "n_lowercase_links": np.bincount(links.owners, samples.is_lowercase[links.values], len(links)),
    }
    longs = {name: torch.from_numpy(array.astype(np.int64)) for name, array in arrays.items()}
    return KindBatch(**longs, contexts=torch.from_numpy(contexts))
