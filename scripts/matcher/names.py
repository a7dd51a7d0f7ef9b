"""Lists with labelled names and no text, for the matcher: those of real fields, and some from Wikipedia."""

import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extract

from benchmarks.accuracy.list_peers import open_kb, written_out
from benchmarks.sets.fields import ListSet
from scripts.matcher.corruption import OTHER, rewritten
from scripts.matcher.lists import KINDS, LEGAL_FORMS, PREFIX, ListDrawer, Style, cased_like
from spacy_el.gazetteer.gazetteer import Gazetteer
from spacy_el.gazetteer.matching import MATCH_FEATURES
from spacy_el.gazetteer.name_index import ListedEntity, index_names
from spacy_el.gazetteer.normalize import normalize
from spacy_el.gazetteer.usage import usage_in
from spacy_el.gazetteer.word_space import WordSpace
from spacy_el.kb.names import title_of, without_qualifier
from spacy_el.kb.records import Entity
from spacy_el.training.finetune.match_examples import MatchExamples, match_examples

_MAX_NAMES_OF_FIELD, _N_NAMES_OF_DRAWN_LIST = 2500, 250
_MAX_DRAWN_ENTITIES, _N_SHORT_LISTS = 4000, 6
_SHARE_OF_SISTERS = 0.85
_PLAIN_FEATURES = ("trigram_cosine", "vector_cosine", "mention_by_meaning", "described_share", "is_acronym")
_PLAIN_COLUMNS = [MATCH_FEATURES.index(name) for name in (*_PLAIN_FEATURES, "usual_title_share")]


@dataclass(frozen=True)
class NamedList:
    """`answers` holds the right keys of each name. Those that the list lacks count for nothing."""

    entities: Sequence[Entity]
    answers: dict[str, set[str]]
    language: str = "en"

    def examples(self, space: WordSpace) -> MatchExamples:
        entities = self.entities
        listed = (
            ListedEntity(row, e.key, e.popularity, [e.name, *e.aliases]) for row, e in enumerate(entities)
        )
        index, rows = (
            index_names(listed, self.language),
            {entity.key: row for row, entity in enumerate(entities)},
        )
        gazetteer = Gazetteer([index], space, None, lambda row: entities[row].description)
        answers = [{rows[key] for key in keys if key in rows} for keys in self.answers.values()]
        return match_examples(gazetteer, list(self.answers), answers, _plain_likeness)


def _plain_likeness(features: np.ndarray) -> np.ndarray:
    return features[:, _PLAIN_COLUMNS].sum(axis=1)


def entities_of(listed: ListSet) -> list[Entity]:
    kb = open_kb(listed.source, listed.language)
    return [kb.entity(row)._replace(name=kb.title(row)) for row in range(len(kb))]


def field_lists(listed: ListSet) -> Iterator[NamedList]:
    """The whole list, and a short one. Each lacks the entities of some names."""
    entities, answers, rng = entities_of(listed), defaultdict(set), random.Random(listed.name)
    for gold in listed.train:
        for span, text in written_out(gold).items():
            answers[text] |= gold.answers[span]
    names = rng.sample(sorted(answers), min(len(answers), _MAX_NAMES_OF_FIELD))
    if not listed.is_names:
        entities = [entity for entity in entities if zlib.crc32(entity.key.encode()) % 6]
    yield NamedList(entities, {name: answers[name] for name in names}, listed.language)
    few = {name: answers[name] for name in names[: len(names) // 8]}
    wanted = set().union(*few.values())
    kept = [entity for entity in entities if entity.key in wanted or rng.random() * len(entities) < len(few)]
    yield NamedList(kept, few, listed.language)


def drawn_lists(lists: ListDrawer, seed: int) -> Iterator[NamedList]:
    """A list of Wikipedia's titles with a third left out, and some short ones of near misses."""
    rng = random.Random(f"names {seed}")
    kind = "companies" if seed % 5 == 4 else KINDS[seed % len(KINDS)]
    keys = [key for key in lists.keys(kind, rng, _MAX_DRAWN_ENTITIES) if lists.entities[key].is_article]
    style = Style.draw(kind, rng)
    style = replace(style, redirect_share=style.redirect_share / 2, anchor_share=0)
    records = lists.records(keys, style, rng)
    answers = {}
    for key, record in rng.sample(
        list(zip(keys, records, strict=True)), min(len(keys), _N_NAMES_OF_DRAWN_LIST)
    ):
        name, meant = _a_name(lists, key, kind, rng)
        if kind == "companies" and seed % 2:
            records[records.index(record)] = record._replace(name=_short_name(lists, key), aliases=())
        elif _may_be_sisters(name, record.name) and rng.random() < _SHARE_OF_SISTERS:
            meant = OTHER
        answers[name] = {PREFIX + meant}
    # Names that share no word with the title, such as "Dutch", are few but much used.
    usual = [(anchor, key) for key in keys for anchor in lists.entities[key].anchors]
    usual = [(anchor, key) for anchor, key in usual if anchor not in title_of(key)]
    usual = [(anchor, key) for anchor, key in usual if usage_in("en").usual_titles(normalize(anchor))]
    answers |= {anchor: {PREFIX + key} for anchor, key in usual[: _N_NAMES_OF_DRAWN_LIST // 8]}
    kept = [record for record in records if rng.random() < 0.67]
    if not kept:
        return
    yield NamedList(kept, answers)
    titles = [record.name.lower() for record in kept]
    for _ in range(_N_SHORT_LISTS):
        few = dict(rng.sample(sorted(answers.items()), min(len(answers), rng.choice([2, 5, 20]))))
        nearest = {
            place for name in few for _, _, place in extract(name.lower(), titles, scorer=ratio, limit=1)
        }
        wanted = set().union(*few.values())
        yield NamedList(
            [record for place, record in enumerate(kept) if place in nearest or record.key in wanted], few
        )


def near_misses(lists: ListDrawer, seed: int) -> Iterator[NamedList]:
    """Short lists that hold what is spelt most like a name, and mostly not the thing itself."""
    rng = random.Random(f"near misses {seed}")
    kind = rng.choice(["places", "people", "companies", "organisations", "products"])
    keys = sorted(lists.pools[kind], key=lambda key: (-lists.entities[key].n_links, key))[
        :_MAX_DRAWN_ENTITIES
    ]
    titles = {without_qualifier(title_of(key)): key for key in reversed(keys)}
    for _ in range(_N_SHORT_LISTS):
        answers, names = {}, set()
        for title in (
            without_qualifier(title_of(key))
            for key in rng.sample(keys[: len(keys) // 4 + 8], min(8, len(keys)))
        ):
            names.update(
                name
                for name, _, _ in extract(title, list(titles), scorer=ratio, limit=2)[rng.random() < 0.7 :]
            )
            name, meant = rewritten(title, titles[title], kind == "companies", rng)
            answers |= {title: {titles[title]}, name: {meant}}
        yield NamedList([Entity(titles[name], name=name) for name in sorted(names)], answers)


def _may_be_sisters(*names: str) -> bool:
    """As "Zentrix GmbH" and "Zentrix Ltd" are."""
    return len({normalize(name).family_of_form for name in names} - {""}) > 1


def _a_name(lists: ListDrawer, key: str, kind: str, rng: random.Random) -> tuple[str, str]:
    """One of the entity's names, and the key that it means: another, if it was made a near miss."""
    known, title = lists.entities[key], without_qualifier(title_of(key))
    own = title[0].lower() + title[1:] if known.is_concept and title[1:2].islower() else title
    redirects = [cased_like(alias, title, known) for alias in known.redirects]
    if kind == "companies" and rng.random() < 0.6:
        name = max([title, *(alias for alias in redirects if normalize(alias).legal_form)][:3], key=len)
        if not normalize(name).legal_form and name.count(" ") < 2 and rng.random() < 0.35:
            name += f" {rng.choice(lists.trades)}"
        name += f" {rng.choice(LEGAL_FORMS)}" * (not normalize(name).legal_form)
        return name.upper().replace("'", "") if rng.random() < 0.5 else name, key
    name = rng.choice(rng.choices([[own], known.anchors or [own], redirects or [own]], [2, 3, 3])[0])
    return rewritten(name, key, False, rng) if rng.random() < 0.25 else (name, key)


def _short_name(lists: ListDrawer, key: str) -> str:
    """What a firm is mostly called, without its legal form."""
    title = without_qualifier(title_of(key))
    uses = Counter({anchor: lists.corpus.anchors[anchor][key] for anchor in lists.entities[key].anchors})
    words = next((anchor for anchor, _ in uses.most_common() if title.startswith(anchor)), title).split()
    return " ".join(words[:-1] if len(words) > 1 and normalize(" ".join(words)).legal_form else words).rstrip(
        ", &"
    )
