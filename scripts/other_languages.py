"""Varies training texts for the multilingual weights: other uses of capitals, and wikis without counts."""

import numpy as np

from spacy_el.text.pieces import CAPITALISED, CASE_BITS, CONTINUES_WORD, LOWER, OTHER, UPPER
from spacy_el.training.knowledge_dropout import KnowledgeDropout
from spacy_el.training.pretrain.variation import SMALL_WORD_WEIGHT, Variation, recased

# Shares of the texts, and the share of the lower-case words that get a capital where nouns have one.
_CASELESS_RATE, _CAPITAL_NOUNS_RATE, _SHARE_OF_NOUNS = 0.06, 0.2, 0.45


def draw_tables_dropout(rng: np.random.Generator) -> KnowledgeDropout:
    """Mostly a wiki's tables alone. Counts are sometimes shown, since fine-tuning brings them."""
    salt, some = int(rng.integers(2**24)), float(rng.choice([0, 0.5, 1]))
    kinds = {
        KnowledgeDropout(without_counts=1, without_description=some, without_entry=0.05, salt=salt): 0.75,
        KnowledgeDropout(without_counts=0.5, without_description=some, salt=salt): 0.09,
        KnowledgeDropout(without_description=some, salt=salt): 0.09,
        KnowledgeDropout(1, some / 2, float(rng.choice([0, 0.2, 1])), 0.03, as_list=True, salt=salt): 0.07,
    }
    return list(kinds)[rng.choice(len(kinds), p=list(kinds.values()))]


def in_other_orthography(
    shapes: np.ndarray, piece_weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The shapes of a text as they might be in a script without case, or where nouns have capitals."""
    case, draw = shapes & CASE_BITS, rng.random()
    if draw < _CASELESS_RATE:
        return np.where(case <= UPPER, shapes - case + OTHER, shapes)
    if draw > 1 - _CAPITAL_NOUNS_RATE:
        word = np.cumsum(shapes & CONTINUES_WORD == 0)
        weights = np.bincount(word, piece_weights)
        # Rarer words stand in for the nouns, which nothing here marks.
        is_noun = (weights > 2 * SMALL_WORD_WEIGHT) & (rng.random(len(weights)) < _SHARE_OF_NOUNS)
        return np.where(is_noun[word] & (case == LOWER), shapes - case + CAPITALISED, shapes)
    return shapes


def _recased_in_any_orthography(
    shapes: np.ndarray, piece_weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return in_other_orthography(recased(shapes, piece_weights, rng), piece_weights, rng)


MULTILINGUAL_VARIATION = Variation(draw_tables_dropout, _recased_in_any_orthography)
