"""A user's names, and the matches of mentions among them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from spacy_el.gazetteer.comparison import Comparison
from spacy_el.gazetteer.knowledge import ListKnowledge
from spacy_el.gazetteer.matching import NO_MATCHES, Matches, NameSenses, list_senses
from spacy_el.gazetteer.name_index import MAX_NAME_LENGTH, NameIndex, Standing
from spacy_el.gazetteer.normalize import CACHE_SIZE, NormalName, normalize, words_of
from spacy_el.gazetteer.search import NameSearch, Reach
from spacy_el.gazetteer.usage import usage_in
from spacy_el.gazetteer.vocabulary import Vocabulary
from spacy_el.gazetteer.word_space import WordSpace
from spacy_el.gazetteer.word_table import numbered
from spacy_el.kb.names import fold
from spacy_el.model.matcher import Judge
from spacy_el.storage.ragged import Ragged

# By a folded name, the rows from which a user has taken it.
HiddenRows = Mapping[str, Sequence[int]]

BATCH_MENTIONS = 192
_MAX_CACHED_MENTIONS = 50_000
_MAX_NAMESAKES = 5000
_N_SAMPLED_SENSES = 64


class Gazetteer:
    """`indexes` are those of built and of added names. `describe` gives a row's description.

    It remembers its matches, so any change to what is `usable` or `hidden` needs a new one.
    """

    def __init__(
        self,
        indexes: Sequence[NameIndex],
        space: WordSpace,
        matcher: Judge,
        describe: Callable[[int], str],
        usable: Callable[[np.ndarray], np.ndarray] | None = None,
        hidden: HiddenRows | None = None,
    ) -> None:
        self.language, self._matcher, self._describe = indexes[0].language, matcher, describe
        self._usable, self._hidden = usable, hidden or {}
        # What built names show of a word holds for added ones too.
        synonyms = dict(indexes[0].synonyms)
        for code, others in (item for index in indexes[1:] for item in index.synonyms.items()):
            synonyms[code] = list(dict.fromkeys([*synonyms.get(code, ()), *others]))
        self.knowledge = ListKnowledge(indexes, synonyms, space, usage_in(self.language))
        self.searches = [
            NameSearch(index, _vocabulary_of(index, space), synonyms, self.knowledge.usage)
            for index in indexes
        ]
        self._describing_codes = lru_cache(CACHE_SIZE)(self._read_description)
        self._matches: dict[tuple[str, Reach], Matches] = {}

    def normalize(self, text: str) -> NormalName:
        return normalize(text[:MAX_NAME_LENGTH], self.language)

    def match(self, texts: Sequence[str], reach: Reach = Reach.NEAREST) -> list[Matches]:
        """The entities that each text may name."""
        if len(self._matches) > _MAX_CACHED_MENTIONS:
            self._matches = {}
        known = self._matches
        new = [text for text in dict.fromkeys(texts) if (text, reach) not in known]
        for start in range(0, len(new), BATCH_MENTIONS):
            batch = new[start : start + BATCH_MENTIONS]
            senses = self.senses(batch, reach)
            found = [NO_MATCHES] * len(batch) if senses is None else senses.judged(self._matcher, len(batch))
            known.update(((text, reach), matches) for text, matches in zip(batch, found, strict=True))
        return [known[text, reach] for text in texts]

    def rows_named(self, text: str) -> list[int]:
        """The entities that have this name, in any case and inflection. It is much quicker than `match`."""
        mention, rows = self.normalize(text), []
        for search in self.searches:
            for number in search.by_key(mention):
                if _has_same_stems(mention, self.normalize(name := search.index.names[number])):
                    rows += self._linkable(search.index.senses[number], text, name)[:, 0].tolist()
        return list(dict.fromkeys(rows))

    def senses(self, texts: Sequence[str], reach: Reach = Reach.NEAREST) -> NameSenses | None:
        """What the matcher reads to `match` these texts, or None if no name is near any."""
        found = self._find(texts, reach)
        pairs = [(number, *item) for number, by_name in enumerate(found) for item in by_name.items()]
        if not pairs:
            return None
        mentions, names, senses_of_names = zip(*pairs, strict=True)
        numbers, distinct = numbered([*(texts[number] for number in mentions), *names])
        comparison = Comparison(list(map(self.normalize, distinct)), numbers.reshape(2, -1), self.knowledge)
        lists = Ragged.from_lengths(np.concatenate(senses_of_names), list(map(len, senses_of_names)))
        return list_senses(comparison, np.array(mentions), lists, self._describing_codes)

    @cached_property
    def share_in_sentence_case(self) -> float:
        """Where names are written like "Short stature", a first capital tells nothing."""
        cases = [case for search in self.searches for case in search.vocabulary.sentence_cases]
        return sum(cases) / (len(cases) + 0.5)

    @cached_property
    def sampled_rows(self) -> np.ndarray:
        """Some linkable entities from all over the list, or all of a short one."""
        lists = [index.senses.values[:, 0] for index in self.knowledge.indexes]
        step = sum(map(len, lists)) // _N_SAMPLED_SENSES + 1
        rows = np.unique(np.concatenate([listed[::step] for listed in lists])).astype(np.int64)
        return rows if self._usable is None else rows[self._usable(rows)]

    def _find(self, texts: Sequence[str], reach: Reach) -> list[dict[str, np.ndarray]]:
        """For each text, the senses of each name that was found."""
        mentions, found = list(map(self.normalize, texts)), [dict[str, np.ndarray]() for _ in texts]

        def add(place: int, search: NameSearch, numbers: list[int]) -> None:
            index, by_name = search.index, found[place]
            for number in dict.fromkeys(numbers):
                name = index.names[number]
                if len(senses := self._linkable(index.senses[number][:_MAX_NAMESAKES], texts[place], name)):
                    by_name[name] = _joined(by_name[name], senses) if name in by_name else senses

        for search in self.searches:
            for place, mention in enumerate(mentions):
                add(place, search, search.by_key(mention) + search.by_usage(mention))
        inexact = [
            place
            for place, mention in enumerate(mentions)
            if not any(_has_same_stems(mention, self.normalize(name)) for name in found[place])
        ]
        for search in self.searches if inexact else ():
            waiting = [mentions[place] for place in inexact]
            changed, alike = search.by_changed_word(waiting), search.by_likeness(waiting, reach)
            for place, numbers, more in zip(inexact, changed, alike, strict=True):
                add(place, search, numbers + more)
        return found

    def _linkable(self, senses: np.ndarray, text: str, name: str) -> np.ndarray:
        """A name that was taken from an entity must not reach it through a similar one."""
        if self._usable is not None:
            senses = senses[self._usable(senses[:, 0])]
        if self._hidden and (
            hidden := [*self._hidden.get(fold(text), ()), *self._hidden.get(fold(name), ())]
        ):
            senses = senses[~np.isin(senses[:, 0], hidden)]
        return senses

    def _read_description(self, row: int) -> frozenset[int]:
        return frozenset(
            [word.code for word in words_of(self._describe(row)[:MAX_NAME_LENGTH], self.language)]
        )


def _joined(senses: np.ndarray, more: np.ndarray) -> np.ndarray:
    """A name that was taught, and then added by hand, keeps its counts and is listed."""
    if np.array_equal(senses, more):
        return senses
    joined = np.vstack([senses, more[~np.isin(more[:, 0], senses[:, 0])]])
    is_listed = np.isin(joined[:, 0], more[more[:, 1] != Standing.TAUGHT, 0])
    joined[is_listed, 1] = joined[is_listed, 1].clip(Standing.ALIAS)
    return joined


def _has_same_stems(mention: NormalName, name: NormalName) -> bool:
    stems = [sorted(word.stem for word in side.content) for side in (mention, name)]
    return stems[0] == stems[1] or (
        mention.letters_key == name.letters_key and mention.n_own == len(mention.content)
    )


def _vocabulary_of(index: NameIndex, space: WordSpace) -> Vocabulary:
    """An index outlives the edits that make a new gazetteer, and so should the work of reading its words."""
    by_space = vars(index).setdefault("_vocabularies", WeakKeyDictionary())
    if space not in by_space:
        by_space.clear()
        by_space[space] = Vocabulary(index, space)
    return by_space[space]
