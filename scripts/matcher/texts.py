"""Linked paragraphs, and what the links of all of them say about a string."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from spacy_el.kb.names import fold
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.problems import Problems
from spacy_el.wikipedia.dump.articles import read_page
from spacy_el.wikipedia.dump.streams import Segment
from spacy_el.wikipedia.dump.xml_pages import read_pages, read_wiki
from spacy_el.wikipedia.markup.chunks import chunk_spans

Link = tuple[int, int, str]
_MAX_PARAGRAPHS, _MAX_CHARACTERS, _MIN_CHARACTERS = 8, 1100, 300
ADJECTIVES = re.compile(r"(?:\b[a-z]{3,}(?:al|ic|ous|ive|ary|ant|ile|ute|ere) )+$")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Paragraph:
    """`in_article` gives the entity of each folded name that its article links, or uses for its subject.

    It is None where every mention is among the `links`.
    """

    text: str
    links: list[Link]
    in_article: dict[str, str] | None


@dataclass
class Corpus:
    """`anchors` counts the entities of each anchor as written. The frequencies count articles."""

    paragraphs: list[Paragraph] = field(default_factory=list)
    anchors: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    text_frequency: Counter[str] = field(default_factory=Counter)
    link_frequency: Counter[str] = field(default_factory=Counter)

    def link_probability(self, phrase: str) -> float | None:
        """How often a lower-case word or pair of words is linked where it is written. None if it is rare."""
        n_written = self.text_frequency.get(phrase, 0)
        return self.link_frequency.get(phrase, 0) / n_written if n_written >= 8 else None


def read_corpus(data: Path, resolve: Callable[[str], str]) -> Corpus:
    """`resolve` follows redirects."""
    corpus = Corpus()
    for text, links, subject in _articles(data):
        links = [(start, end, resolve(key)) for start, end, key in links]
        in_article = {fold(name): resolve(key) for name, key in subject.items()}
        for start, end, key in links:
            corpus.anchors[text[start:end]][key] += 1
            in_article.setdefault(fold(text[start:end]), key)
        spans = chunk_spans(text, links, _MAX_CHARACTERS)[:_MAX_PARAGRAPHS]
        for first, stop in spans:
            inside = [(start - first, end - first, key) for start, end, key in links if first <= start < stop]
            if inside and stop - first >= min(_MIN_CHARACTERS, len(text)):
                corpus.paragraphs.append(Paragraph(text[first:stop], inside, in_article))
        stop = spans[-1][1] if spans else 0
        words = _WORD.findall(text[:stop])
        pairs = (" ".join(pair) for pair in pairwise(words) if pair[0].islower() and pair[1].islower())
        corpus.text_frequency.update({*words, *pairs})
        corpus.link_frequency.update({text[start:end] for start, end, _ in links if start < stop})
    corpus.text_frequency = Counter({phrase: n for phrase, n in corpus.text_frequency.items() if n > 2})
    return corpus


def _articles(data: Path) -> Iterator[tuple[str, list[Link], dict[str, str]]]:
    """Each text with its links, and the names of its subject."""
    for path in [*sorted(data.glob("wikipedia-sample/*.xml.bz2")), *data.glob("recent/*.xml.bz2")]:
        wiki = read_wiki(path)
        for page in read_pages(Segment.whole(path)):
            if article := read_page(page, wiki).article:
                yield article.text, article.links, dict.fromkeys(article.names, article.key)
    for item in read_jsonl(data / "recent/current-events-train.jsonl.xz", Problems()):
        yield item.text, [(one.start, one.end, one.entity) for one in item.mentions], {}
