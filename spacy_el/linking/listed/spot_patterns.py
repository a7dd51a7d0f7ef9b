"""The kinds of spot that are settled whatever the spotter says, so that a list is predictable."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spacy_el.gazetteer.word_space import MAX_RARITY_OF_KNOWN_WORD
from spacy_el.linking.listed.spot_cues import SpotCues
from spacy_el.model.kinds import BRAND_KINDS

_MIN_LETTERS_OF_RARE_WORD, _MIN_LETTERS_OF_CODE = 5, 3


@dataclass(frozen=True)
class SpotPatterns:
    """Every array has an entry for each spot.

    matched: the matcher's features of the best name, and kinds: (n_spots, n_kinds) of its entity
    lists_places: nearly every word is some place's name, so that spelling proves less
    """

    matched: Mapping[str, np.ndarray]
    cues: SpotCues
    kinds: np.ndarray
    lists_places: bool

    @cached_property
    def is_beyond_doubt(self) -> np.ndarray:
        # Outside English, a rare word in lower case is often just an inflected noun.
        keeps_capitals = self._lacks("loses_first_capital", "loses_later_capital") | self._has("is_english")
        is_brand = self._has("name_has_legal_form") | np.isin(self.kinds.argmax(axis=1), BRAND_KINDS)
        is_conjunct = (self.cues.is_conjunct > self.cues.is_in_sure_spot) & self._is_exact
        is_apart = np.maximum(self.outer_only_modifies, self.outer_is_a_list) > 0.5
        if self.lists_places:
            keeps_capitals, is_apart = self._lacks("mention_is_lowercase"), self._locates_outer
        is_short_form = self.is_sole_short_form & is_brand
        return (
            (self.is_sure & keeps_capitals) | is_conjunct | is_apart | is_short_form | self.is_respelled_name
        )

    @property
    def is_ruled_out(self) -> np.ndarray:
        """Whether it is a term without its head, or has a name's words by chance."""
        cues = self.cues
        by_chance = (
            # "Tariffs on semiconductors", "hepatitis a year ago" and "the band Mercury".
            cues.starts_with_function_word * self._has("loses_inner_capitals")
            + cues.ends_with_article * self._has("loses_capital_letter")
            + cues.starts_with_qualifier * self._lacks("mention_is_lowercase")
            + self._has("is_reordered", "adds_punctuation")
            # "The police", where the list has the town of Police.
            + self.lists_places * self._is_mere_word
        )
        return (self.matched["drops_head_of_term"] > 0.5) | (by_chance > 0)

    @cached_property
    def is_distinctive(self) -> np.ndarray:
        """Whether it is a listed name and no everyday word: rare, a code, a firm's, or without case."""
        n_letters = np.expm1(3 * self.matched["mention_letters"]).round()
        is_rare = self.matched["mention_rarity"] > MAX_RARITY_OF_KNOWN_WORD
        is_uncased = self._has("mention_has_no_case", "mention_has_letter")
        is_code = (
            (self.cues.has_digit > 0) & self._has("mention_has_letter") & self._lacks("mention_is_lowercase")
        )
        return self._is_exact & (
            ((is_rare | is_uncased) & (n_letters >= _MIN_LETTERS_OF_RARE_WORD))
            | (is_code & (n_letters >= _MIN_LETTERS_OF_CODE))
            | (is_uncased & self._has("mention_words"))
            | (self._has("mention_has_legal_form") & self._lacks("loses_first_capital"))
        )

    @cached_property
    def is_sure(self) -> np.ndarray:
        """Whether it is distinctive, and nothing shows that it is a part of something else."""
        return self.is_distinctive & self._stands_alone

    @cached_property
    def is_famous_otherwise(self) -> np.ndarray:
        """As "Texas" is, where the list has Texas Instruments."""
        return (self.cues.is_famous > 0) & self._lacks("same_stems", "usual_title_share")

    @cached_property
    def is_sole_short_form(self) -> np.ndarray:
        """Whether a tagged name is the first words of one listed name, whose others are everyday words."""
        is_short = (self.matched["is_short_form"] == 1) & (self.matched["name_extra_proper_word"] < 0.5)
        is_name = (self.cues.is_tagged > 0) & self._stands_alone & ~self.is_famous_otherwise
        return is_short & is_name & self._lacks("same_stems")

    @cached_property
    def is_respelled_name(self) -> np.ndarray:
        """Whether it has a capital and several words, of which one is shortened or misspelt."""
        is_name = self._has("mention_words") & self._lacks("mention_is_lowercase", "mention_has_no_case")
        is_plain = self._lacks("mention_has_inner_capitals", "mention_has_number", "names_another")
        is_respelled = self._has("same_but_for_spelling") & self._lacks(
            "same_words", "adds_punctuation", "is_reordered"
        )
        return is_name & is_plain & is_respelled & self._stands_alone

    @cached_property
    def outer_only_modifies(self) -> np.ndarray:
        """As "Core" does in "Core Java"."""
        return self._may_part_from_outer * (self.cues.n_outer_after == 0) * self.cues.outer_is_common

    @cached_property
    def outer_is_a_list(self) -> np.ndarray:
        """As "Java Python Docker" is."""
        return self._may_part_from_outer * (self.cues.outer_share_listed > 0)

    @cached_property
    def _is_mere_word(self) -> np.ndarray:
        is_common = self.matched["mention_is_common"] > 0.5
        return (self.cues.is_tagged == 0) & (
            is_common | self._has("mention_is_lowercase", "loses_first_capital")
        )

    @cached_property
    def _locates_outer(self) -> np.ndarray:
        """As "Dublin" does in "Dublin City Council"."""
        is_proper = (self.matched["mention_is_common"] < 0.1) & (self.cues.is_famous > 0)
        return is_proper & (self.cues.n_outer_before == 0) & (self._may_part_from_outer > 0.5)

    @cached_property
    def _may_part_from_outer(self) -> np.ndarray:
        """From 0 to 1. The words of a person's or a place's name belong together."""
        cues = self.cues
        is_within = self._has("same_text") & (cues.n_outer_before + cues.n_outer_after > 0)
        is_free = cues.outer_is_known + cues.is_in_sure_spot + cues.is_glued == 0
        return (is_within & is_free) * (1 - cues.outer_is_person_or_place)

    @cached_property
    def _is_exact(self) -> np.ndarray:
        changes = ("is_reordered", "adds_punctuation", "adds_function_word", "loses_inner_capitals")
        return self._has("same_stems") & self._lacks(*changes, "loses_capital_letter", "replaces_legal_form")

    @cached_property
    def _stands_alone(self) -> np.ndarray:
        cues = self.cues
        is_attached = cues.is_glued + cues.follows_negation + cues.is_in_address + cues.is_defined_otherwise
        in_name = cues.is_part_of_another_name + cues.n_outer_before + cues.n_outer_after
        return np.equal(is_attached + in_name, 0)

    def _has(self, *features: str) -> np.ndarray:
        return np.all([self.matched[feature] > 0 for feature in features], axis=0)

    def _lacks(self, *features: str) -> np.ndarray:
        return np.all([self.matched[feature] == 0 for feature in features], axis=0)
