"""Draws lists of entities, and writes their names and descriptions in the ways that people's lists do."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from scripts.matcher.entities import Known
from scripts.matcher.texts import Corpus
from spacy_el.gazetteer.normalize import FUNCTION_WORDS, normalize
from spacy_el.gazetteer.usage import usage_in
from spacy_el.kb.names import fold, title_of, without_qualifier
from spacy_el.kb.records import Entity
from spacy_el.readers.entity_lists import OWN_ENTITY

PREFIX = "list:"
_CLASSES = {
    "places": "settlement,city,county,populated place,district,region,country,island,state,town,village,"
    "municipality,township,administrative region,river,mountain,lake",
    "people": "person,actor,footballer,politician,scientist,writer,musical artist,athlete,president,artist",
    "companies": "company,airline,record label,brewery,newspaper,television channel",
    "organisations": "university,school,sports club,organisation,party,government agency,hospital,band",
    "works": "film,album,song,single,book,television series,video game,magazine",
    "products": "software,car,automobile,weapon,aircraft,operating system,programming language,web site"
    ",device",
    "diseases": "disease",
    "science": "disease,human body,chemical compound,drug,protein,mineral,muscle,bone,bacteria,food,mammal,"
    "plant,flowering plant,animal,bird,fish,reptile",
}
# The kinds of list, drawn in this order over and over. A topic is what some neighbouring paragraphs link.
KINDS = (
    *("places", "diseases", "products", "concepts of a topic", "places", "science", "companies", "diseases"),
    *("people", "concepts", "places", "works", "diseases", "concepts of a topic", "organisations", "topic"),
)
VOCABULARIES = ("diseases", "science", "concepts of a topic", "concepts")
_LABELS = {
    "places": "LOC",
    "people": "PERSON",
    "companies": "ORG",
    "products": "PRODUCT",
    "diseases": "DISEASE",
}
LEGAL_FORMS = ("Inc.", "Ltd", "Limited", "Corporation", "Corp.", "Co.", "plc", "GmbH", "AG", "LLC", "S.A.")
_MAX_ENTITIES, _USUAL_MAX = 100_000, 6000
_MAX_OF_KIND = {"places": _MAX_ENTITIES, "concepts of a topic": 3000, "concepts": 3000}
_AREAS = {"country": "Country", "state": "Region", "region": "Region", "administrative region": "Region"}
_AREAS |= {"county": "District", "district": "District"}


@dataclass(frozen=True)
class Style:
    """How one list is written. Each share is that of its entities, or of their aliases."""

    keeps_qualifier: bool
    case: str
    redirect_share: float
    anchor_share: float
    initials_share: float
    inverted_share: float
    legal_form_share: float
    description_share: float
    is_gazetteer: bool
    has_popularity: bool
    counts_areas: bool
    label: str

    @classmethod
    def draw(cls, kind: str, rng: random.Random) -> "Style":
        is_vocabulary = kind in VOCABULARIES
        return cls(
            keeps_qualifier=rng.random() < 0.12,
            case=rng.choices(
                ["as is", "title", "lower", "upper"], [6, 3, 2, 0.2] if is_vocabulary else [12, 0, 0, 1]
            )[0],
            redirect_share=rng.choice([0, 0.4, 0.7, 0.9]),
            anchor_share=rng.choice([0, 0, 0.3, 0.7]),
            initials_share=rng.choice([0, 0, 0.5]),
            inverted_share=rng.choice([0, 0, 0.4]) * (is_vocabulary or kind == "people"),
            legal_form_share=rng.choice([0, 0.5, 0.9]) * (kind == "companies"),
            description_share=rng.choice(
                [0, 0, 0.7, 1] if is_vocabulary else [0, 0.8, *[1] * (9 if kind == "places" else 3)]
            ),
            is_gazetteer=kind == "places",
            has_popularity=rng.random() < (0.85 if kind == "places" else 0.1 if is_vocabulary else 0.3),
            counts_areas=rng.random() < 0.5,
            label=_LABELS.get(kind, "") * (rng.random() < 0.5),
        )


class ListDrawer:
    def __init__(self, corpus: Corpus, entities: dict[str, Known]) -> None:
        self.corpus, self.entities = corpus, entities
        of_class = defaultdict(list)
        for key, entity in entities.items():
            of_class[entity.kind].append(key)
        self.pools = {
            kind: [key for name in names.split(",") for key in of_class[name]]
            for kind, names in _CLASSES.items()
        }
        self.countries = frozenset(of_class["country"])
        regions = Counter(key.rpartition(",_")[2] for key in self.pools["places"] if ",_" in key)
        self.regions = (
            frozenset(key for key, count in regions.items() if count >= 40 and key in entities)
            - self.countries
        )
        self.pools["places"] = list(dict.fromkeys([*self.pools["places"], *sorted(self.regions)]))
        towns = {key for key in self.pools["places"] if ",_" in key}
        self.local_paragraphs = [
            paragraph
            for paragraph in corpus.paragraphs
            if len(found := towns.intersection(key for _, _, key in paragraph.links)) > 1
            and len({key.rpartition(",_")[2] for key in found}) <= (len(found) + 1) // 2
        ]
        self.pools["any"] = [key for key, entity in entities.items() if entity.paragraphs and entity.views]
        self.pools["concepts"] = [
            key
            for key, entity in entities.items()
            if entity.is_concept and entity.n_links > 2 and "#" not in key
        ]

    @cached_property
    def trades(self) -> list[str]:
        """The last words of firms' names that they often go without, each as often as it stands there."""
        words = (title_of(key).rpartition(" ")[2] for key in self.pools["companies"] if "_" in key)
        return [word for word in words if usage_in("en").of_word(word.lower()).omitted >= 0.25]

    @cached_property
    def modifiers(self) -> list[str]:
        """Everyday words that often stand before a link."""
        usage = usage_in("en")
        words = {word: usage.of_word(word) for word in usage.words if len(word) > 3}
        return sorted(word for word, use in words.items() if use.lowercase > 0.7 and use.before_link > 0.03)

    @cache  # noqa: B019
    def _location(self, key: str) -> str:
        """As a gazetteer describes a place. The areas are those that are most often linked beside it."""
        kind = _AREAS.get(self.entities[key].kind, "Region" if key in self.regions else "Town")
        region = key.rpartition(",_")[2] if ",_" in key else ""
        if not region and kind in ("Town", "District"):
            region = self._most_linked_beside(key, self.regions.__contains__)
        country = (
            "" if kind == "Country" else self._most_linked_beside(region or key, self.countries.__contains__)
        )
        areas = ", ".join(title_of(area) for area in dict.fromkeys([region, country]) if area)
        return f"{kind} in {areas}" if areas else kind

    @cache  # noqa: B019
    def _most_linked_beside(self, key: str, is_wanted: Callable[[str], bool]) -> str:
        numbers = self.entities.get(key, Known()).paragraphs[:300]
        linked = (other for number in numbers for _, _, other in self.corpus.paragraphs[number].links)
        return next(
            (other for other, _ in Counter(filter(is_wanted, linked)).most_common(2) if other != key), ""
        )

    def keys(self, kind: str, rng: random.Random, max_entities: int = _MAX_ENTITIES) -> list[str]:
        """From 3 entities up to all of a kind. The much linked are the likeliest to be drawn."""
        pool = self._topic(kind != "topic", rng) if kind.endswith("topic") else self.pools[kind]
        most = min(len(pool), max_entities, _MAX_OF_KIND.get(kind, _USUAL_MAX))
        is_whole = rng.random() < (0.9 if kind in ("places", "diseases") else 0.65)
        size = most if is_whole else round(3 * (most / 3) ** rng.random() ** 0.5)
        return sorted(pool, key=lambda key: rng.expovariate(self.entities[key].n_links ** 0.7 + 0.3))[:size]

    def _topic(self, only_concepts: bool, rng: random.Random) -> list[str]:
        entities, paragraphs = self.entities, self.corpus.paragraphs
        seeds = self.pools[rng.choice(["diseases", "science", "concepts"]) if only_concepts else "any"]
        keys = [rng.choice([key for key in seeds if len(entities[key].paragraphs) > 9])]
        for _ in range(3):
            # An entity that is linked everywhere would lead out of the topic.
            numbers = sorted(
                {n for key in keys if len(entities[key].paragraphs) < 60 for n in entities[key].paragraphs}
            )
            linked = (
                key
                for n in numbers[:1500] or entities[keys[0]].paragraphs
                for _, _, key in paragraphs[n].links
            )
            keys = [
                key
                for key in dict.fromkeys([*keys, *linked])
                if entities[key].is_concept or not only_concepts
            ]
        return keys

    def records(self, keys: Sequence[str], style: Style, rng: random.Random) -> list[Entity]:
        return [self._record(key, style, rng) for key in keys]

    def _record(self, key: str, style: Style, rng: random.Random) -> Entity:
        known, title = self.entities[key], title_of(key)
        name = title if style.keeps_qualifier else without_qualifier(title)
        qualifier = title[len(name) :].strip(" ,()")
        aliases = [
            cased_like(alias, title, known)
            for alias in known.redirects
            if rng.random() < style.redirect_share
        ]
        aliases += [anchor for anchor in known.anchors if rng.random() < style.anchor_share]
        if name.count(" ") and rng.random() < style.initials_share:
            aliases.append("".join(word[0] for word in name.upper().split()))
        if rng.random() < style.legal_form_share and not normalize(name).legal_form:
            name += f" {rng.choice(LEGAL_FORMS)}"
        names = [
            _inverted(one) if rng.random() < style.inverted_share else one for one in (name, *aliases[:20])
        ]
        names = list({fold(one): _in_case(one, style.case) for one in reversed(names)}.values())
        main = _in_case(name, style.case) if rng.random() < 0.5 else next(filter(None, names[-1:]), name)
        description = ""
        if rng.random() < style.description_share:
            description = known.description or f"{known.kind} {qualifier}".strip()
            if style.is_gazetteer:
                description = self._location(key)
        # A gazetteer counts the people of towns, and often not those of areas.
        is_area = known.kind in _AREAS or key in self.regions
        has_popularity = style.has_popularity and (style.counts_areas or not is_area)
        return Entity(
            PREFIX + key,
            flags=OWN_ENTITY,
            name=main,
            aliases=tuple(one for one in names if one != main),
            description=description,
            label=style.label,
            popularity=(known.views + 20 * known.n_links) * rng.lognormvariate(0, 1.2) * has_popularity,
        )


def cased_like(alias: str, title: str, known: Known) -> str:
    """The table of redirects has lost its capitals."""
    written = {
        word.lower(): word for word in (*title.split(), *(one for one in known.anchors if one.isupper()))
    }
    if len(alias) < 5 and " " not in alias and alias not in written:
        return alias.upper()
    if known.is_concept:
        return written.get(alias, alias.capitalize())
    return " ".join(written.get(word, _in_case(word, "title")) for word in alias.split())


def _in_case(name: str, case: str) -> str:
    if case == "upper":
        return name.upper()
    if case == "lower":
        return name[0].lower() + name[1:] if name[1:2].islower() else name
    if case == "title":
        return " ".join(
            word if word in FUNCTION_WORDS else word[:1].upper() + word[1:] for word in name.split()
        )
    return name


def _inverted(name: str) -> str:
    first, _, last = name.rpartition(" ")
    return (
        f"{last.capitalize() if last.islower() and first[:1].isupper() else last}, {first}"
        if first and last.isalpha()
        else name
    )
