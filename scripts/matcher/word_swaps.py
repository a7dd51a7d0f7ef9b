"""Names that one word tells apart: another thing in nearly the same letters, or the same in another word."""

import random
from collections import defaultdict
from collections.abc import Iterator

from rapidfuzz.distance import OSA
from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extract

from scripts.matcher.corruption import OTHER, rewritten
from scripts.matcher.lists import VOCABULARIES, ListDrawer
from scripts.matcher.names import NamedList
from spacy_el.gazetteer.normalize import normalize
from spacy_el.kb.names import title_of, without_qualifier
from spacy_el.kb.records import Entity

_N_TITLES, _N_SHORT_LISTS, _N_NAMES_OF_SHORT_LIST = 250, 5, 8
_MIN_RATIO, _MAX_DISTANCE_OF_LOOKALIKE, _MIN_DISTANCE_OF_SYNONYM = 80, 0.25, 0.6
_SHARE_OF_SIBLINGS = 0.6


def lookalikes(lists: ListDrawer, seed: int) -> Iterator[NamedList]:
    """Titles that a few letters of one word tell apart. One of each pair is listed, and is misspelt too."""
    rng = random.Random(f"lookalikes {seed}")
    kind = rng.choice(["science", "science", "diseases", "concepts", "people", "places", "companies"])
    titles = {without_qualifier(title_of(key)): key for key in lists.pools[kind] if lists.entities[key].views}
    names, listed, answers = sorted(titles), {}, {}
    for title in rng.sample(names, min(len(names), _N_TITLES)):
        for other, _, _ in extract(title, names, scorer=ratio, score_cutoff=_MIN_RATIO, limit=2)[1:]:
            is_free = title not in listed and other not in answers
            if is_free and 0 < _distance_of_swap(title, other) <= _MAX_DISTANCE_OF_LOOKALIKE:
                listed[other], answers[title] = Entity(titles[other], name=other), {titles[title]}
                name, meant = rewritten(other, titles[other], False, rng)
                answers[name] = {meant}
    if kind in VOCABULARIES:
        answers = {name.lower() if name[1:].islower() else name: keys for name, keys in answers.items()}
    if listed:
        yield NamedList(list(listed.values()), answers)


def paraphrases(lists: ListDrawer, seed: int) -> Iterator[NamedList]:
    """Short lists of terms. A redirect swaps a word for a synonym, and a sibling title for another."""
    rng = random.Random(f"paraphrases {seed}")
    keys = [key for key in lists.pools[rng.choice(["diseases", "concepts"])] if "_" in key and "(" not in key]
    titles, by_word = {key: title_of(key) for key in keys if lists.entities[key].views}, defaultdict(list)
    for title in titles.values():
        for word in title.lower().split():
            by_word[word].append(title.lower())

    def swaps(title: str, names: list[str]) -> list[str]:
        return [name for name in names if _distance_of_swap(title, name) >= _MIN_DISTANCE_OF_SYNONYM]

    drawn = rng.sample(sorted(titles), min(len(titles), _N_TITLES))
    found = [(key, names) for key in drawn if (names := swaps(titles[key], lists.entities[key].redirects))]
    for start in range(0, min(len(found), _N_SHORT_LISTS * _N_NAMES_OF_SHORT_LIST), _N_NAMES_OF_SHORT_LIST):
        few, answers = found[start : start + _N_NAMES_OF_SHORT_LIST], {}
        for key, _ in few:
            siblings = swaps(titles[key], by_word[rng.choice(titles[key].lower().split())][:50])
            if siblings and rng.random() < _SHARE_OF_SIBLINGS:
                answers[rng.choice(siblings)] = {OTHER}
        answers |= {name: {key} for key, names in few for name in (rng.choice(names), titles[key].lower())}
        yield NamedList([Entity(key, name=titles[key]) for key, _ in few], answers)


def _distance_of_swap(*names: str) -> float:
    """From 0 to 1, between the one word that each has alone. 0 if they differ otherwise, or only in form."""
    first, second = map(normalize, names)
    ours, theirs = ({word.folded for word in name.content} for name in (first, second))
    is_swap = len(ours - theirs) == len(theirs - ours) == 1 and all(map(str.isalpha, ours ^ theirs))
    return OSA.normalized_distance(*(ours ^ theirs)) if is_swap and first.key != second.key else 0.0
