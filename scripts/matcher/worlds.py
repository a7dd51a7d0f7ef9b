"""A world is a list, and paragraphs to read against it."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from benchmarks.sets.fields import ListSet
from scripts.matcher.corruption import OTHER, corrupted, one_sentence, without_regions
from scripts.matcher.lists import KINDS, VOCABULARIES, ListDrawer, Style
from scripts.matcher.names import entities_of
from scripts.matcher.namesakes import namesakes
from scripts.matcher.senses import draw_senses
from scripts.matcher.texts import Paragraph
from scripts.matcher.traps import with_traps
from spacy_el.kb.names import fold
from spacy_el.kb.records import Entity

_ADDED_SHARE, _MAX_ADDED = 0.2, 500
_MAX_LENGTH_OF_FIELD = 200_000
# How many of a text's names a list has by chance. Nearly any word is some place's name.
_CHANCES, _CHANCES_OF_PLACES = (0, 0, 0.01, 0.05, 0.15), (0.05, 0.2, 0.35)


@dataclass(frozen=True)
class World:
    """`removed` is None for a list alone, and else holds the keys that the starter beside it loses."""

    records: list[Entity]
    paragraphs: list[Paragraph]
    removed: list[str] | None = None
    language: str = "en"


def field_worlds(listed: ListSet) -> Iterator[World]:
    """A field's list alone, and a part of it beside the starter."""
    entities, paragraphs, length = entities_of(listed), [], 0
    for gold in listed.train:
        if (length := length + len(gold.text)) <= _MAX_LENGTH_OF_FIELD:
            links = [(*span, key) for span, keys in gold.answers.items() for key in sorted(keys) or [OTHER]]
            paragraphs.append(Paragraph(gold.text, links, None))
    yield World(entities, paragraphs, language=listed.language)
    if listed.language == "en":
        paragraphs, rng = paragraphs[: len(paragraphs) // 3], random.Random(listed.name)
        linked = {key for paragraph in paragraphs for _, _, key in paragraph.links}
        few = [e for e in entities if e.key in linked or rng.random() * len(entities) < _MAX_ADDED]
        yield World(few, paragraphs, [])


class WorldDrawer:
    def __init__(self, lists: ListDrawer) -> None:
        self.lists = lists

    def draw(self, seed: int, n_paragraphs: int) -> World:
        kind, keys, paragraphs, is_added = self._subject(seed, n_paragraphs)
        rng = random.Random(seed)
        if kind not in VOCABULARIES and len(keys) > _MAX_ADDED:
            keys = _within_reach(keys, paragraphs)
        records = self.lists.records(keys, Style.draw(kind, rng), rng)
        if kind not in VOCABULARIES:
            is_unrelated = self._is_unrelated_to(set(self.lists.pools.get(kind, keys)))
            chance = rng.choice(_CHANCES_OF_PLACES if kind == "places" and not is_added else _CHANCES)
            records += namesakes(
                records, records, paragraphs, is_unrelated, rng, has_namesakes=kind == "places", chance=chance
            )[: _MAX_ADDED if is_added else None]
        return World(records, paragraphs, rng.choice([[], keys]) if is_added else None)

    def _is_unrelated_to(self, keys: set[str]) -> Callable[[str], bool]:
        """Tells whether a word mostly links to none of these."""
        anchors = self.lists.corpus.anchors
        return lambda word: keys.isdisjoint(key for key, _ in anchors.get(word, Counter()).most_common(1))

    def draw_tricky(self, number: int, n_paragraphs: int) -> World:
        """The texts of an ordinary world, with the entities that they link and many traps."""
        kind, keys, paragraphs, _ = self._subject(number, n_paragraphs)
        rng, lists = random.Random(number), self.lists
        anchors = {key: one.text[start:end] for one in paragraphs for start, end, key in one.links}
        # Some entities go by their symbols, as genes do. A word that was corrupted into capitals is none.
        symbols = {
            key: text
            for key, text in anchors.items()
            if text.isupper() and text.isalpha() and key in lists.corpus.anchors.get(text, ())
        }
        keys = list(dict.fromkeys([*(key for key in keys if key in anchors), *symbols]))
        style = replace(Style.draw(kind, rng), redirect_share=0.2, anchor_share=0)
        things = [*lists.pools["products"], *lists.pools["companies"], *lists.pools["works"][::8]]
        things = rng.sample(things, min(len(things), 300))
        named = lists.records(things, replace(style, description_share=1, is_gazetteer=False, label=""), rng)
        records = [
            record._replace(name=symbols.get(key, record.name))
            for key, record in zip(keys, lists.records(keys, style, rng), strict=True)
        ]
        records = with_traps(records, named, paragraphs, rng)
        return World(records, paragraphs, keys if number % 4 == 3 else None)

    def draw_senses(self, seed: int, n_names: int) -> World:
        """The starter has a third of the senses too, as it has a user's firm."""
        keys, records, paragraphs = draw_senses(self.lists, n_names, random.Random(f"senses {seed}"))
        return World(records, paragraphs, keys[len(keys) // 3 :])

    def _subject(self, number: int, n_paragraphs: int) -> tuple[str, list[str], list[Paragraph], bool]:
        """The kind of a list, its keys, its texts, and whether it is added beside Wikipedia."""
        rng = random.Random(number)
        is_added = rng.random() < _ADDED_SHARE
        kind = KINDS[number % len(KINDS)]
        keys = self.lists.keys(kind, rng, _MAX_ADDED) if is_added else self.lists.keys(kind, rng)
        paragraphs = self._paragraphs(
            keys, kind, min(n_paragraphs * (2 if kind in VOCABULARIES else 1), 20 + len(keys) // 3), rng
        )
        return kind, keys, paragraphs, is_added

    def draw_local(self, seed: int, n_paragraphs: int) -> World:
        """All places, with texts like local news: about minor towns, and seldom naming their region."""
        rng, lists = random.Random(f"local {seed}"), self.lists
        keys, listed = lists.pools["places"], set(lists.pools["places"])
        paragraphs = [
            without_regions(corrupted(paragraph, listed, "places", lists, rng), lists, rng)
            for paragraph in rng.sample(lists.local_paragraphs, n_paragraphs)
        ]
        style = replace(Style.draw("places", rng), keeps_qualifier=False, anchor_share=0, description_share=1)
        records = lists.records(_within_reach(keys, paragraphs), style, rng)
        # Titles tell the namesakes of only a few countries apart, so those of the others are made up.
        abroad = [record for record in records if ",_" not in record.key]
        is_unrelated, chance = self._is_unrelated_to(listed), rng.choice(_CHANCES_OF_PLACES)
        records += namesakes(
            records, abroad, paragraphs, is_unrelated, rng, has_namesakes=False, chance=chance
        )
        return World(records, paragraphs)

    def _paragraphs(
        self, keys: list[str], kind: str, n_paragraphs: int, rng: random.Random
    ) -> list[Paragraph]:
        """Most link an entity of the list, and some are about anything."""
        entities, paragraphs, listed = self.lists.entities, self.lists.corpus.paragraphs, set(keys)
        linked = [key for key in keys if entities[key].paragraphs]
        weights = [len(entities[key].paragraphs) ** 0.5 * (1 + 2 * (",_" in key)) for key in linked]
        chosen = rng.choices(linked, weights, k=n_paragraphs) if linked else []
        numbers = [rng.choice(entities[key].paragraphs) for key in chosen]
        numbers += rng.sample(range(len(paragraphs)), n_paragraphs // 8)
        found = []
        for number in dict.fromkeys(numbers):
            paragraph = corrupted(paragraphs[number], listed, kind, self.lists, rng)
            if rng.random() < (0.5 if kind in VOCABULARIES else 0.15):
                links = [link for link in paragraph.links if link[2] in listed] or paragraph.links
                paragraph = one_sentence(paragraph, rng.choice(links))
            found.append(paragraph)
        return found


def _within_reach(keys: list[str], paragraphs: list[Paragraph]) -> list[str]:
    """The entities that are linked, or start like a word of the paragraphs. Others would only cost time."""
    linked = {key for paragraph in paragraphs for _, _, key in paragraph.links}
    words = {word for paragraph in paragraphs for word in paragraph.text.replace(",", " ").split()}
    starts = {fold(word)[:6] for word in words if not word.islower()} | {fold(word) for word in words}
    return [key for key in keys if key in linked or fold(key.partition("_")[0])[:6] in starts]
