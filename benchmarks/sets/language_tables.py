"""Writes the stand-in tables that the multilingual weights are trained and scored with.

    python -m benchmarks.sets.language_tables DATA OUTPUT

OUTPUT gets `ru` and `fr` for scoring, and `ru-train`, `fr-train` and `en-train`. A title's links stand in for
its visits. The Russian and French titles were gathered from the training articles' own links, so the tables
for training leave those of the training texts out. Otherwise no name would ever lack its article.
"""

import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from benchmarks.sets.tables import MIN_CLICKS, Pages, rows, write_tables
from spacy_el.kb.names import title_of
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.problems import Problems


def write_language(data: Path, language: str, output: Path, *, for_training: bool = False) -> None:
    folder = data / "languages"
    links = Counter({title: int(count) for title, count in rows(folder, f"{language}-titles")})
    if for_training:
        texts = read_jsonl(folder / f"{language}-leads-train.jsonl.xz", Problems())
        links -= Counter(title_of(mention.entity) for text in texts for mention in text.mentions)
    views = {title: count * MIN_CLICKS for title, count in links.items()}
    write_tables(SimpleNamespace(views=views, redirects={}, properties={}), output, wiki=f"{language}wiki")


def main(data: Path, output: Path) -> None:
    for language in ("ru", "fr"):
        write_language(data, language, output / language)
        write_language(data, language, output / f"{language}-train", for_training=True)
    write_tables(Pages(data / "wikipedia-tables", titles="titles-1"), output / "en-train")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
