"""Finds the names of a user's own entities in a passage."""

from collections.abc import Iterator, Sequence

import numpy as np

from spacy_el.gazetteer.name_keys import FUNCTION_WORDS, name_key, stem
from spacy_el.gazetteer.name_words import content_words, rarity
from spacy_el.kb.names import fold
from spacy_el.linking.linker import Linker
from spacy_el.linking.spots import Spot, find_spots
from spacy_el.text.mentions import Occurrence
from spacy_el.text.passages import Passage
from spacy_el.text.pieces import STARTS_SENTENCE

# In a large list, a word that this share of the names have is their kind, like "disease" or "county".
_SHARE_OF_KIND = 0.04
_TYPICAL_WORD, _TYPICAL_PHRASE, _TYPICAL_RARE_WORD = 4.0, 2.0, 2.5
_DOUBTFUL_NAME, _SURE_NAME = 0.2, 0.9
_LEAST_FIT, _LEAST_FIT_OF_PHRASE = 0.18, 0.05
_FIT_PER_TYPICALITY, _FIT_PER_NAME_PROBABILITY = 0.02, 0.3
_ADJECTIVE_ENDINGS = ("al", "ic", "ous", "ive", "ary", "oid")
_CONTEXT_WORDS = 10
_MAX_WORDS_OF_SHORT_FORM, _MAX_WORDS_ADDED = 3, 2


def with_own_names(
    linker: Linker, passage: Passage, tagged: list[tuple[int, int]], name_probabilities: np.ndarray
) -> list[Occurrence]:
    """The passage's detections, which overlap neither each other nor `document.is_taken`.

    tagged: the first and last word of each name that the mention head found
    name_probabilities: (n_words,) how sure it is that each word is part of a name
    """
    if linker.name_search.is_empty or not passage.document.detect:
        return [passage.occurrence(first, last) for first, last in tagged]
    return _Spotter(linker, passage, tagged, name_probabilities).mentions()


class _Spotter:
    def __init__(
        self,
        linker: Linker,
        passage: Passage,
        tagged: Sequence[tuple[int, int]],
        name_probabilities: np.ndarray,
    ) -> None:
        self.linker, self.passage, self.name_probabilities = linker, passage, name_probabilities
        bounds = zip(passage.word_starts.tolist(), passage.word_ends.tolist(), strict=True)
        self.words = [passage.document.words.plain[start:end] for start, end in bounds]
        self.tagged = {span: passage.occurrence(*span) for span in tagged}
        self.tagged_at = {word: span for span in tagged for word in range(span[0], span[1] + 1)}
        self.tagged_names = {mention.name.folded for mention in self.tagged.values()}
        self.breaks = passage.follows_break()
        self.is_free = ~passage.document.is_taken[passage.words]

    def mentions(self) -> list[Occurrence]:
        """The longest spots first, then what they leave of the mention head's names, then abbreviations."""
        spots = [*filter(self._may_stand, find_spots(self.linker.name_search, self.passage, self.words))]
        if spots and self.linker.common_words.has_arbitrary_names:
            spots = list(filter(self._is_distinctive, spots))
        spots.sort(
            key=lambda spot: (-len(content_words(spot.written)), spot.name != spot.written, -spot.last)
        )
        # One call for all is several times as fast.
        doubtful = [spot.written for spot in spots if not self._is_distinctive(spot)]
        typicality = self.linker.common_words.typicality(doubtful)
        found = []
        for spot in spots:
            if not self.is_free[spot.first : spot.last + 1].all():
                continue
            if self._is_distinctive(spot) or self._is_meant(spot, typicality[spot.written]):
                self._take(spot.first, spot.last)
                found.append(mention := self.passage.occurrence(spot.first, spot.last))
                mention.name, mention.is_spotted = mention.name._replace(folded=spot.name), True
        for span, mention in self.tagged.items():
            if self._take(*(whole := self._completed(*span))):
                found.append(mention if whole == span else self.passage.occurrence(*whole))
        return found + [self.passage.occurrence(*span) for span in self._short_forms() if self._take(*span)]

    def _take(self, first: int, last: int) -> bool:
        if is_free := bool(self.is_free[first : last + 1].all()):
            self.is_free[first : last + 1] = False
        return is_free

    def _completed(self, first: int, last: int) -> tuple[int, int]:
        """The mention head may stop short in a strange name: "Quenlor" of "Quenlor Systems"."""
        search, stop = self.linker.name_search, last + 1
        while stop < min(last + _MAX_WORDS_ADDED + 1, len(self.words)) and self.words[stop].istitle():
            if stop in self.tagged_at or not self.is_free[stop] or self.breaks[stop]:
                break
            stop += 1
        for end in range(stop - 1, last, -1):
            matches = search.find([self.passage.occurrence(first, end).name.folded], by_meaning=False)[0]
            if any(one.words.has_first_word and not one.words.added for one in matches[:1]):
                return first, end
        return first, last

    def _may_stand(self, spot: Spot) -> bool:
        """Whether it may replace the mention head's names that it touches."""
        if len(spot.written) < 2 or not any(map(str.isalpha, spot.written)):
            return False
        if self.linker.knows_own_mentions:
            is_untagged = self.tagged_at.keys().isdisjoint(range(spot.first, spot.last + 1))
            return is_untagged and self._name_probability(spot) >= _DOUBTFUL_NAME
        for first, last in {
            self.tagged_at[word] for word in (spot.first, spot.last) if word in self.tagged_at
        }:
            if (first, last) == (spot.first, spot.last):
                return False
            is_cut = first < spot.first or spot.last < last
            # "the band Mercury" holds a name, and is not the name "Mercury (band)" in another order.
            is_reordered = stem(spot.written.split()[0]) != stem(spot.name.split()[0])
            if (is_cut or is_reordered) and self.linker.catalog.knows(self.tagged[first, last].name.folded):
                return False
            if first <= spot.first and spot.last <= last and not self._is_named_after(spot, first, last):
                return False
        return True

    def _is_named_after(self, spot: Spot, first: int, last: int) -> bool:
        """As "Athens Police Department" is, in a text about Athens, and "Paris Hilton" is not."""
        is_sure = spot.written == spot.name and (spot.last > spot.first or spot.name in self.tagged_names)
        is_apart = spot.first == first or self.words[spot.first - 1].islower()
        return is_sure and is_apart and (last - first) - (spot.last - spot.first) > 1

    def _is_distinctive(self, spot: Spot) -> bool:
        """Whether these words would hardly be written if the entity were not meant."""
        n_words = len(content_words(spot.written))
        if self.linker.common_words.has_arbitrary_names:
            n_pieces = self.passage.word_offsets[spot.last + 1] - self.passage.word_offsets[spot.first]
            is_strange = self._is_rare(spot) and (n_pieces > 2 or not self.words[spot.first].islower())
            return spot.written == spot.name and (is_strange or self._name_probability(spot) > _SURE_NAME)
        if n_words > 2 or self._name_probability(spot) > 0.5:
            return True
        is_code = not spot.written.isalpha() or not self.words[spot.first][1:].islower()
        return self._is_rare(spot) and (is_code or not self.linker.common_words.is_large)

    def _name_probability(self, spot: Spot) -> float:
        return float(self.name_probabilities[spot.first : spot.last + 1].mean())

    def _is_rare(self, spot: Spot) -> bool:
        tokenizer = self.linker.network.tokenizer
        return any(len(word) > 3 and rarity(word, tokenizer) == 1 for word in spot.written.split())

    def _is_meant(self, spot: Spot, typicality: float) -> bool:
        """Ordinary words must be typical of a large list, and one common word must fit its sentence."""
        judge, is_phrase = self.linker.common_words, " " in spot.written
        if judge.is_everyday_word(spot.written) or (
            judge.is_large and not is_phrase and self._is_modifier(spot)
        ):
            return False
        if is_phrase or self._is_rare(spot):
            needed = _TYPICAL_PHRASE if is_phrase else _TYPICAL_RARE_WORD
            if typicality >= needed:
                return True
            typicality = 0.0
        name_probability = self._name_probability(spot)
        if judge.is_large and (
            (typicality < _TYPICAL_WORD and name_probability < _DOUBTFUL_NAME)
            or (not is_phrase and self.linker.name_search.share_of_names(spot.written) > _SHARE_OF_KIND)
        ):
            return False
        fit = judge.fit(self._context(spot), spot.name, spot.rows)
        fit += _FIT_PER_TYPICALITY * max(typicality - 2, 0) + _FIT_PER_NAME_PROBABILITY * name_probability
        return fit >= (_LEAST_FIT_OF_PHRASE if is_phrase and not judge.is_large else _LEAST_FIT)

    def _is_modifier(self, spot: Spot) -> bool:
        """Whether it looks like an adjective before a noun, as in "bilateral talks"."""
        following = "".join(self.words[spot.last + 1 : spot.last + 2])
        return (
            spot.written.endswith(_ADJECTIVE_ENDINGS)
            and len(following) > 3
            and following not in FUNCTION_WORDS
        )

    def _context(self, spot: Spot) -> str:
        """The nearest words of its sentence."""
        passage = self.passage
        starts = np.flatnonzero(passage.pieces.shapes[passage.word_offsets[:-1]] & STARTS_SENTENCE)
        first = starts[starts <= spot.first].max(initial=max(spot.first - _CONTEXT_WORDS, 0))
        stop = starts[starts > spot.last].min(initial=spot.last + 1 + _CONTEXT_WORDS)
        return " ".join(self.words[first:stop])

    def _short_forms(self) -> Iterator[tuple[int, int]]:
        """The uses of the abbreviations that the text defines for listed names."""
        passage, search = self.passage, self.linker.name_search
        definitions = passage.document.definitions
        for first, word in enumerate(self.words if definitions else ()):
            if word.islower() or not self.is_free[first]:
                continue
            for last in reversed(range(first, min(first + _MAX_WORDS_OF_SHORT_FORM, len(self.words)))):
                text = passage.document.words.plain[passage.word_starts[first] : passage.word_ends[last]]
                if text in definitions and any(search.with_key(name_key(fold(definitions[text].long_form)))):
                    yield first, last
