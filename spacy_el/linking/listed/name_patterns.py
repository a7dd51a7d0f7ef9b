"""What a mention's match with a listed name shows, whatever stands around it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spacy_el.gazetteer.features import REWORDINGS
from spacy_el.gazetteer.matching import MATCH_FEATURES, Matches
from spacy_el.gazetteer.word_space import MAX_RARITY_OF_KNOWN_WORD

_MIN_LETTERS_OF_RARE_WORD, _MIN_LETTERS_OF_CODE = 5, 3


@dataclass(frozen=True)
class NamePatterns:
    """matched: the matcher's features of the best name, each with an entry for each mention"""

    matched: Mapping[str, np.ndarray]

    def distinctive(self, has_digit: np.ndarray) -> np.ndarray:
        """Whether it is a listed name and no everyday word: rare, a code, a firm's, or without case."""
        is_rare = self.matched["mention_rarity"] > MAX_RARITY_OF_KNOWN_WORD
        is_uncased = self._has("mention_has_no_case", "mention_has_letter")
        is_code = has_digit & self._has("mention_has_letter") & self._lacks("mention_is_lowercase")
        return self._is_exact & (
            ((is_rare | is_uncased) & (self._n_letters >= _MIN_LETTERS_OF_RARE_WORD))
            | (is_code & (self._n_letters >= _MIN_LETTERS_OF_CODE))
            | (is_uncased & self._has("mention_words"))
            | (self._has("mention_has_legal_form") & self._lacks("loses_first_capital"))
        )

    @cached_property
    def _n_letters(self) -> np.ndarray:
        return np.expm1(3 * self.matched["mention_letters"]).round()

    @cached_property
    def _is_exact(self) -> np.ndarray:
        changes = *REWORDINGS, "loses_inner_capitals", "replaces_legal_form"
        return self._has("same_stems") & self._lacks(*changes)

    def _has(self, *features: str) -> np.ndarray:
        return np.all([self.matched[feature] > 0 for feature in features], axis=0)

    def _lacks(self, *features: str) -> np.ndarray:
        return np.all([self.matched[feature] == 0 for feature in features], axis=0)


def is_distinctive(text: str, matches: Matches) -> bool:
    patterns = NamePatterns(dict(zip(MATCH_FEATURES, matches.features[:, None], strict=True)))
    return bool(patterns.distinctive(np.array([any(map(str.isdigit, text))]))[0])
