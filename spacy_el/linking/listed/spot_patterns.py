"""The kinds of spot that are settled whatever the spotter says, so that a list is predictable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spacy_el.gazetteer.features import REWORDINGS, WHOLE
from spacy_el.gazetteer.word_space import MAX_RARITY_OF_KNOWN_WORD
from spacy_el.linking.listed.name_patterns import NamePatterns
from spacy_el.linking.listed.spot_cues import SpotCues
from spacy_el.model.kinds import BRAND_KINDS, PLACE_KINDS

_LOGIT_OF_PATTERN = 1.0
# In a list that has one plain word in twelve, a likely pattern is an even bet.
_COST_OF_CHANCE = 12
_MIN_AGREEMENT = -0.25
_MIN_COSINE_OF_DERIVED_WORD = 0.6


@dataclass(frozen=True)
class SpotPatterns(NamePatterns):
    """Every array has an entry for each spot.

    kinds: (n_spots, n_kinds) of its best entity
    is_term: from 0 to 1, whether that kind has no proper names
    is_person: by the words around it; capital_tells: whether it is inside a sentence that is no headline
    type_agreement: from -1 to 1, how well the type that the context gives suits the entity's kind
    is_described: whether the entity has a label or a description
    chance_of_name: that a plain word is a name in this list
    """

    cues: SpotCues
    kinds: np.ndarray
    is_term: np.ndarray
    is_person: np.ndarray
    capital_tells: np.ndarray
    type_agreement: np.ndarray
    is_described: np.ndarray
    chance_of_name: float
    capitalises_nouns: bool

    def settle(self, logits: np.ndarray) -> np.ndarray:
        """The spotter's logits, within the bounds that the patterns set."""
        ceilings = np.where(self._is_ruled_out, -_LOGIT_OF_PATTERN, np.inf)
        return np.minimum(np.maximum(logits, self.floors), ceilings).astype(logits.dtype)

    @property
    def floors(self) -> np.ndarray:
        cost = _COST_OF_CHANCE * self.chance_of_name
        floors = np.where(self._is_likely, _LOGIT_OF_PATTERN - cost, -np.inf)
        is_as_written = self.is_sure & self._lacks("loses_first_capital", "loses_later_capital")
        # Only a gazetteer asks for the place in "Boston Dynamics".
        in_gazetteer = min(cost - _LOGIT_OF_PATTERN, _LOGIT_OF_PATTERN)
        floors = np.where(self._locates_outer, np.maximum(floors, in_gazetteer), floors)
        floors[is_as_written] = _LOGIT_OF_PATTERN
        return floors

    @property
    def _is_likely(self) -> np.ndarray:
        # Outside English, a rare word in lower case is often just an inflected noun.
        is_rare_term = self.is_sure & self._has("is_english") & self._lacks("name_has_legal_form")
        is_conjunct = (self.cues.is_conjunct > self.cues.is_in_sure_spot) & self._is_exact
        is_apart = np.maximum(self.outer_only_modifies, self.outer_is_a_list) > 0.5
        is_short_form = self.is_sole_short_form & (self.stands_for_brand > 0.5)
        is_name = self.is_respelled_name | self._is_capitalised_name | self._is_uncased_name
        return is_rare_term | self._is_listed_phrase | is_conjunct | is_apart | is_short_form | is_name

    @property
    def _is_listed_phrase(self) -> np.ndarray:
        """Several words seldom make a name by chance."""
        has_case = self._lacks("loses_later_capital") & (self.loses_proper_capital < 0.5)
        # Other languages may give a proper name no capital but its first, as in "Новая газета".
        keeps_capital = self._lacks("mention_is_lowercase") & (not self.capitalises_nouns)
        has_case &= self._has("is_english") | self._lacks("loses_first_capital") | keeps_capital
        is_whole = self._stands_alone & np.equal(self.cues.has_loose_end + self.cues.is_in_sure_spot, 0)
        # A numeral stands beside any word, as in "this article five authors".
        n_words = np.exp(self.matched["mention_words"]).round()
        is_phrase = n_words - self.matched["mention_has_number"] * self._lacks("same_text") > 1
        # "Sarcoma, Kaposi" must not lose to a listed "Sarcoma". The spotter judges other inversions.
        is_phrase &= self.cues.is_inverted <= self.cues.holds_sure_spot
        return self._is_exact & is_phrase & has_case & is_whole

    @property
    def _is_capitalised_name(self) -> np.ndarray:
        """As "Teams" is in "We talk in Teams", unless the context shows another type."""
        is_written_so = self._has("same_text", "mention_has_letter") & self._lacks("mention_is_lowercase")
        # The kind of a bare word is a poor guess, and nothing famous competes for its capital.
        is_bare_word = self._is_everyday_word & ~self.is_described & (self.cues.is_famous == 0)
        suits = (self.type_agreement > _MIN_AGREEMENT) | is_bare_word
        is_name = self.capital_tells & (self.cues.is_tagged > 0) & suits
        is_name &= (self.is_person < 0.5) | (self.type_agreement > 0)
        return is_written_so & is_name & self._stands_alone

    @property
    def _is_uncased_name(self) -> np.ndarray:
        """Without capitals the mention head sees that there is a name, but not where it ends."""
        is_within = self.is_distinctive & self._is_free_within_outer & self._has("same_text")
        is_marked = is_within | ((self.cues.is_tagged > 0) & (self._is_exact | self._has("same_text")))
        return is_marked & self._has("mention_has_no_case", "mention_has_letter")

    @property
    def _is_ruled_out(self) -> np.ndarray:
        """Whether it is a term without its head or its ending, or has a name's words by chance."""
        cues = self.cues
        by_chance = (
            # "Tariffs on semiconductors", "hepatitis a year ago", "cost us a win" and "the band Mercury".
            cues.starts_with_function_word * self._has("loses_inner_capitals")
            + cues.ends_with_article
            * (self._has("loses_capital_letter") | (self.matched["mention_by_same"] < WHOLE))
            + cues.starts_with_qualifier * self._lacks("mention_is_lowercase")
            # "Two chromosomes" are not chromosome 2.
            + self._has("is_reordered") * (self.matched["adds_punctuation"] + cues.is_counted_plural)
            # "In England reading" is not "Reading, England". By its comma, a rare name may pass for a place.
            + cues.is_inverted * self._is_place * self._has("loses_first_capital") * ~self.is_distinctive
            # "Syndrome and Marfan" must not take the words of "Marfan syndrome".
            + cues.overlaps_own_name * (cues.is_inverted + ~self._lacks(*REWORDINGS))
            # "Daniela Martin" has another real word than "Daniel Martin", however surely it is a name.
            + self._has("is_lookalike")
            # Without spaces, a word that adds a character before a name is another, as 東京都 is.
            + self._has("mention_has_no_case", "mention_extra_letter")
            * (self.matched["mention_first_word"] < WHOLE)
        )
        return (self.matched["drops_head_of_term"] > 0.5) | self._only_shares_root | (by_chance > 0)

    @cached_property
    def is_distinctive(self) -> np.ndarray:
        return self.distinctive(np.greater(self.cues.has_digit, 0))

    @cached_property
    def is_sure(self) -> np.ndarray:
        """Whether it is distinctive, and nothing shows that it is a part of something else."""
        return self.is_distinctive & self._stands_alone

    @cached_property
    def _only_shares_root(self) -> np.ndarray:
        """As "lymphocyte" does with "lymphocytosis". "Energetic" has drifted, and "asthmatic" has not."""
        is_word = self._has("mention_by_root", "mention_is_lowercase") & self._lacks(
            "mention_words", "same_stems"
        )
        is_root = (self.matched["name_by_root"] > WHOLE) & (self.cues.is_shorter_than_name > 0)
        has_drifted = self._is_everyday_word & (self.matched["vector_cosine"] < _MIN_COSINE_OF_DERIVED_WORD)
        return is_word & (is_root | has_drifted)

    @cached_property
    def _is_everyday_word(self) -> np.ndarray:
        is_known = self.matched["mention_rarity"] <= MAX_RARITY_OF_KNOWN_WORD
        return is_known & (self.matched["mention_is_common"] > 0.5)

    @cached_property
    def _is_place(self) -> np.ndarray:
        return np.isin(self.kinds.argmax(axis=1), PLACE_KINDS)

    @cached_property
    def loses_proper_capital(self) -> np.ndarray:
        """From 0 to 1. A list may write "Cancer" for a term, but "police" is never the town."""
        is_proper = np.maximum(self.kinds.sum(axis=1) - self.is_term, self.matched["name_has_legal_form"])
        # Without a word in common only the letters agree, as in "her son" and "Herson".
        is_in_sentence_case = self._has("mention_words", "mention_by_same") & self._lacks(
            "loses_later_capital"
        )
        return self.matched["loses_first_capital"] * is_proper * ~is_in_sentence_case

    @cached_property
    def stands_for_brand(self) -> np.ndarray:
        """From 0 to 1: whether the entity goes by its first word, and this is no surname."""
        is_brand = self._has("name_has_legal_form") | np.isin(self.kinds.argmax(axis=1), BRAND_KINDS)
        return is_brand * (1 - self.is_person)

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

    @property
    def _locates_outer(self) -> np.ndarray:
        """As "Dublin" does in "Dublin City Council"."""
        is_place = self._is_place & (self.cues.is_famous > 0)
        is_proper = self.matched["mention_is_common"] < 0.1
        return is_place & is_proper & (self.cues.n_outer_before == 0) & (self._may_part_from_outer > 0.5)

    @cached_property
    def _may_part_from_outer(self) -> np.ndarray:
        """From 0 to 1. The words of a person's or a place's name belong together."""
        return (self._is_free_within_outer & self._has("same_text")) * (
            1 - self.cues.outer_is_person_or_place
        )

    @cached_property
    def _is_free_within_outer(self) -> np.ndarray:
        cues = self.cues
        is_free = np.equal(cues.outer_is_known + cues.is_in_sure_spot + cues.is_glued, 0)
        return is_free & (cues.n_outer_before + cues.n_outer_after > 0)

    @cached_property
    def _stands_alone(self) -> np.ndarray:
        cues = self.cues
        is_attached = cues.is_glued + cues.follows_negation + cues.is_in_address + cues.is_defined_otherwise
        in_name = cues.is_part_of_another_name + cues.n_outer_before + cues.n_outer_after
        return np.equal(is_attached + in_name, 0)
