"""Varies the case of passages, and how much the scorer is shown of their entities."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spacy_el.catalog.recency import OLDEST
from spacy_el.text.mentions import Mention
from spacy_el.text.pieces import (
    CAPITALISED,
    CASE_BITS,
    LOWER,
    OTHER,
    STARTS_LINE,
    STARTS_SENTENCE,
    UPPER,
)
from spacy_el.training.knowledge_dropout import KnowledgeDropout

# Wikipedia has no headlines, and nothing in lower case. These are shares of the sentences.
_UPPER_RATE, _LOWER_RATE, _TITLE_RATE, _TITLE_RATE_IN_SHORT_TEXT = 0.05, 0.03, 0.04, 0.12
_LOWER_TEXT_RATE = 0.13
SHORT_TEXT_PIECES = 80
_MEAN_STALENESS = OLDEST / 10
# Title Case mostly spares words with less inverse document frequency than this: "of", "the", "in".
SMALL_WORD_WEIGHT, _SPARING_RATE = 1.1, 0.7


def draw_dropout(rng: np.random.Generator) -> KnowledgeDropout:
    """One of the kinds of knowledge base that the weights will meet."""
    salt, undescribed = int(rng.integers(2**24)), float(rng.choice([0, 0, 0.5, 1]))
    kinds = {
        # Wikimedia's tables with counts, then the entities of the training text alone.
        KnowledgeDropout(without_description=undescribed / 2, salt=salt): 0.40,
        KnowledgeDropout(
            only_linked=True, without_description=1, without_popularity=float(rng.random() < 0.1)
        ): 0.33,
        # Entities that are newer than the counts, or gone.
        KnowledgeDropout(without_counts=0.3, without_popularity=0.1, without_entry=0.05, salt=salt): 0.10,
        # The tables alone, then a user's list.
        KnowledgeDropout(without_counts=1, without_description=undescribed, salt=salt): 0.09,
        KnowledgeDropout(
            without_counts=1,
            without_description=undescribed / 2,
            without_popularity=float(rng.choice([0, 0.2, 1])),
            without_entry=0.03,
            as_list=True,
            salt=salt,
        ): 0.08,
    }
    drawn = list(kinds)[rng.choice(len(kinds), p=list(kinds.values()))]
    return replace(drawn, staleness=int(rng.exponential(_MEAN_STALENESS)), describes_unlinked=drawn.as_list)


def with_headlines(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give a few sentences the shapes that they would have in capitals."""
    case = shapes & CASE_BITS
    return np.where(
        (_draws(shapes, rng) < _UPPER_RATE) & (case <= CAPITALISED), shapes - case + UPPER, shapes
    )


def recased(shapes: np.ndarray, piece_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The shapes of a text of which some sentences are in capitals, Title Case or lower case.

    shapes, piece_weights: (n_pieces,)
    """
    case, draws = shapes & CASE_BITS, _draws(shapes, rng)
    title_rate = _TITLE_RATE_IN_SHORT_TEXT if len(shapes) <= SHORT_TEXT_PIECES else _TITLE_RATE
    is_small = (piece_weights < SMALL_WORD_WEIGHT) & (shapes == LOWER) & (rng.random() < _SPARING_RATE)
    in_lower = (draws > 1 - _LOWER_RATE) | (rng.random() < _LOWER_TEXT_RATE)
    new = np.select(
        [
            in_lower & ((case <= UPPER) | (case == OTHER)),
            (draws < _UPPER_RATE) & (case <= CAPITALISED),
            (draws < _UPPER_RATE + title_rate) & (case == LOWER) & ~is_small,
        ],
        [LOWER, UPPER, CAPITALISED],
        case.astype(np.int64),
    )
    # A stop before a word in lower case starts no sentence.
    flags = (shapes - case) - STARTS_SENTENCE * (
        (new == LOWER) & (shapes & (STARTS_SENTENCE | STARTS_LINE) == STARTS_SENTENCE)
    )
    return (flags + new).astype(np.uint8)


@dataclass(frozen=True)
class Variation:
    """The two draws that depend on the languages and the knowledge bases that the weights are for."""

    dropout: Callable[[np.random.Generator], KnowledgeDropout] = draw_dropout
    shapes: Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray] = recased


def recase_name(mention: Mention, shapes: np.ndarray) -> None:
    """A name in lower case is still looked up as a name, since the mention head finds it to be one."""
    cases = shapes[mention.first_piece : mention.last_piece + 1] & CASE_BITS
    if (cases == LOWER).any():
        mention.name = mention.name._replace(is_uppercase=False)
    elif (cases == UPPER).all():
        mention.name = mention.name._replace(is_lowercase=False, is_uppercase=True)


def _draws(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(n_pieces,) one random number for each sentence."""
    sentence = np.cumsum((shapes & STARTS_SENTENCE) != 0)
    return rng.random(sentence.max(initial=0) + 1)[sentence]
