"""Wikipedia's companies, people and places as the rows of users' lists, with a third of the articles gone."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from benchmarks.sets.tables import rows, short_description
from spacy_el.catalog.join_evidence import Articles
from spacy_el.catalog.namesakes import bare_name
from spacy_el.kb.build import build_kb, subset_kb
from spacy_el.kb.columns import places_among
from spacy_el.kb.names import fold, title_of, without_qualifier
from spacy_el.kb.records import Alias, AliasSource, Entity
from spacy_el.pipeline import FACTORY
from spacy_el.pipeline.weights import STARTER, load_weights

CLASSES = {
    "companies": {"company", "airline"},
    "people": {"person", "actor", "footballer", "politician", "scientist", "writer", "artist", "athlete"},
    "places": {"settlement", "city", "county", "populated place", "district", "region", "island", "mountain"},
    "others": {"film", "album", "software", "university", "disease", "car", "sports club", "video game"},
}
LEGAL_FORMS = (" Inc.", ", Inc.", " Corp", " Corporation", " Ltd", " Limited", " plc", " AG", " S.A.", " Co.")
SECTOR = re.compile(r"\b((?:[a-z]+ )?[a-z]+) (?:company|corporation|manufacturer|firm|chain|developer)")
MIN_FAMOUS_LINKS = 20
PARTS = ("train", "train", "dev", "test")


class Subject(NamedTuple):
    key: str
    group: str
    descriptions: list[str]


class Row(NamedTuple):
    """`article` is the key of the right one, which may have been removed, or empty."""

    entry: Entity
    article: str


class World:
    """The subjects of one part. `articles` has two stand-ins: the starter, and tables without any links."""

    def __init__(self, tables: Path, part: str) -> None:
        linker = load_weights(STARTER, FACTORY, "en")
        kb, self.random = linker.catalog.kb, random.Random(part)
        short, leads = {}, {}
        for title, _, description, _, lead in rows(tables, "descriptions"):
            short[title], leads[title] = description, short_description(lead)
        self.subjects: dict[str, list[Subject]] = defaultdict(list)
        groups = {name: group for group, names in CLASSES.items() for name in names}
        for title, description, name, _ in rows(tables, "classes"):
            key = title.replace(" ", "_")
            if name in groups and key in kb.key_lexicon and PARTS[crc32(key.encode()) % len(PARTS)] == part:
                texts = [
                    text for text in (description, leads.get(title)) if text and text != short.get(title)
                ]
                self.subjects[groups[name]].append(Subject(key, groups[name], [*texts, *texts, name]))
        self.famous = {
            group: [
                subject for subject in subjects if kb.link_counts[kb.row(subject.key)] >= MIN_FAMOUS_LINKS
            ]
            for group, subjects in self.subjects.items()
        }
        keys = [subject.key for subjects in self.subjects.values() for subject in subjects]
        removed = [kb.row(key) for key in self.random.sample(keys, len(keys) // 3)]
        kept = np.setdiff1d(np.arange(len(kb)), removed)
        counted = [(linker.catalog.profiles, places_among(kept, len(kb)))]
        kb = subset_kb(kb, kept)
        keys = list(kb.key_lexicon.texts(kb.parts["key_of_row"]))
        pages = (
            Entity(key, description=short.get(title_of(key), ""), popularity=popularity)
            for key, popularity in zip(keys, kb.popularity.tolist(), strict=True)
        )
        redirects = (Alias(title_of(old), keys[row], 0, AliasSource.REDIRECT) for old, row in kb.redirects())
        readers = linker.topic_space, linker.network.tokenizer
        self.articles = {
            "starter": Articles(kb, counted, *readers),
            "tables": Articles(build_kb(pages, redirects, site=kb.site), [], *readers),
        }

    def restyled(self, subject: Subject, share_described: float) -> Row:
        draw, title = self.random, title_of(subject.key)
        name = without_qualifier(title)
        description = draw.choice(subject.descriptions) if draw.random() < share_described else ""
        # A list of firms often gives a sector, such as "consumer electronics".
        if subject.group == "companies" and (sector := SECTOR.search(description)) and draw.random() < 0.6:
            description = sector[1]
        if qualifier := title[len(name) :].strip(" ,()"):
            description = f"{description}, {qualifier}".strip(", ")
        return Row(self.entry(name, subject.group, description), subject.key)

    def namesake(self, subject: Subject, descriptions: Sequence[str]) -> Row:
        """Something private that shares the subject's name."""
        name = without_qualifier(title_of(subject.key))
        return Row(self.entry(name, subject.group, self.random.choice(descriptions)), "")

    def employee(self, descriptions: Sequence[str]) -> Row:
        """One person's first name with another's surname, which is now and then a third one's name."""
        first, last = (
            without_qualifier(title_of(subject.key)).split()
            for subject in self.random.sample(self.subjects["people"], 2)
        )
        return Row(self.entry(f"{first[0]} {last[-1]}", "people", self.random.choice(descriptions)), "")

    def entry(self, name: str, group: str, description: str) -> Entity:
        draw, words = self.random, name.split()
        if group == "companies" and draw.random() < 0.6:
            has_form = len(words) > 1 and bare_name(name) == bare_name(" ".join(words[:-1])) != fold(name)
            name = " ".join(words[:-1] if has_form else words) + draw.choice(("", *LEGAL_FORMS))
        if group == "people" and len(words) > 1 and draw.random() < 0.4:
            name = f"{words[-1]}, {' '.join(words[:-1])}"
        name = name.upper() if draw.random() < 0.25 else name
        return Entity(f"my:{draw.getrandbits(48)}", name=name, description=description)
