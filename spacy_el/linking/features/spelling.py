"""Compares each name with its candidates' titles by their stems, in any order."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel

from spacy_el.kb.names import fold, title_of, without_brackets, without_qualifier
from spacy_el.kb.stems import stems_of
from spacy_el.linking.features.pairs import Pairs


class Spelling(NamedTuple):
    """Each lies between 0 and 1. "Putin, Vladimir" has a main part, and a part after its comma."""

    stems_in_title: float
    weakest_stem: float
    main_part_in_stems: float
    comma_part_in_stems: float
    has_comma_part: float
    spelling_similarity: float


def compare_spellings(pairs: Pairs) -> np.ndarray:
    """(n_pairs, len(Spelling._fields))"""
    catalog = pairs.catalog
    titles = [title_of(key) if isinstance(key, str) else catalog.title(key) for key in pairs.identities]
    names, language = pairs.names, catalog.kb.site.language
    found = [
        _compare(names[name].folded, names[name].stems, titles[entity], language)
        for name, entity in zip(pairs.name.tolist(), pairs.entity.tolist(), strict=True)
    ]
    return np.array(found, np.float32)


@lru_cache(2**17)
def _compare(folded: str, stems: str, title: str, language: str) -> Spelling:
    main, ours = without_qualifier(title), (stems or folded).split()
    comma_part = stems_of(without_brackets(title)[len(main) :], language)
    in_title = _matches(ours, stems_of(title, language))
    return Spelling(
        _mean(in_title),
        min(in_title, default=0.0),
        _mean(_matches(stems_of(main, language), ours)),
        _mean(_matches(comma_part, ours)),
        bool(comma_part),
        Indel.normalized_similarity(folded, fold(main)),
    )


def _matches(stems: Sequence[str], others: Sequence[str]) -> list[float]:
    """How like its nearest among `others` each stem is. Half of the letters in common is no likeness."""
    return [
        1.0
        if stem in others
        else max([0.0, *(2 * Indel.normalized_similarity(stem, other) - 1 for other in others)])
        for stem in stems
    ]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)
