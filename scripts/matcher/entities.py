"""What Wikipedia's tables and links say of each entity that a list may hold."""

import bz2
import lzma
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scripts.matcher.texts import Corpus


@dataclass(slots=True)
class Known:
    """`anchors` mostly link to it. `paragraphs` are the numbers of those that link it."""

    kind: str = ""
    description: str = ""
    views: float = 0.0
    n_links: int = 0
    n_lowercase_links: int = 0
    redirects: list[str] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    paragraphs: list[int] = field(default_factory=list)

    @property
    def is_article(self) -> bool:
        """Whether a table shows that the key is a title, and not a redirect or a red link."""
        return bool(self.views or self.kind or self.description)

    @property
    def is_concept(self) -> bool:
        """Whether it is written in lower case, like a disease and unlike a town."""
        return 3 * self.n_lowercase_links > self.n_links or self.kind == "disease"


def read_entities(data: Path, corpus: Corpus) -> dict[str, Known]:
    """By key: the linked entities, the classified ones, and places that are named like "Paris, Texas"."""
    tables, entities = data / "wikipedia-tables", defaultdict(Known)
    for anchor, counts in corpus.anchors.items():
        for key, count in counts.items():
            entities[key].n_links += count
            entities[key].n_lowercase_links += count * anchor.islower()
            if count > 1 and 2 * count > counts.total():
                entities[key].anchors.append(anchor)
    for number, paragraph in enumerate(corpus.paragraphs):
        for key in {key for _, _, key in paragraph.links}:
            entities[key].paragraphs.append(number)
    for title, description, kind, _ in table_rows(tables / "classes.tsv.xz"):
        entity = entities[title.replace(" ", "_")]
        entity.kind, entity.description = kind, description
    regions = Counter(key.rpartition(",_")[2] for key in entities if ",_" in key)
    for title, views, _ in (row for path in sorted(tables.glob("titles-*")) for row in table_rows(path)):
        key = title.replace(" ", "_")
        if ",_" in key and regions[key.rpartition(",_")[2]] >= 40 and key.count("_") < 6 and "(" not in key:
            entities[key].kind = entities[key].kind or "settlement"
        if key in entities:
            entities[key].views = float(views or 0)
    for title, _, description, _, _ in table_rows(tables / "descriptions.tsv.bz2"):
        if description and (key := title.replace(" ", "_")) in entities:
            entities[key].description = description
    for alias, title in (row for path in sorted(tables.glob("aliases-2009-*")) for row in table_rows(path)):
        if (key := (title[:1].upper() + title[1:]).replace(" ", "_")) in entities:
            entities[key].redirects.append(alias)
    return dict(entities)


def table_rows(path: Path) -> Iterator[list[str]]:
    with (lzma if path.suffix == ".xz" else bz2).open(path, "rt", encoding="utf-8", newline="\n") as file:
        next(file)
        yield from (line.rstrip("\n").split("\t") for line in file)
