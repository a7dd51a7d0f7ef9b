"""The first pass for JSONL with links: its texts become articles that are no page of the wiki."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from spacy_el.errors import UserError
from spacy_el.kb.alias_runs import read_run
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import is_wiki_url, key_of_title
from spacy_el.readers.annotated import AnnotatedText
from spacy_el.readers.annotated_jsonl import read_jsonl
from spacy_el.readers.offsets import LEFT_OUT
from spacy_el.readers.problems import Problems
from spacy_el.wikipedia.conversion.extraction import Extracted, PageBatch, PageRecord, in_batches
from spacy_el.wikipedia.conversion.page_directory import PageDirectory
from spacy_el.wikipedia.dump.articles import Article, Kind
from spacy_el.wikipedia.markup.inline import LINK_END, LINK_START
from spacy_el.wikipedia.markup.wikitext import MAX_ANCHOR_LENGTH, locate_links

# Control characters, and halves of characters, which no file can hold.
_UNUSABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff]")
_SPACES = re.compile(r"\s+")
# As in HP:0000252, Q1234, D003924 and 2643743. These could be titles, but hardly ever are.
_CODE = re.compile(r"[A-Za-z]+:[A-Za-z]*\d+|Q\d{3,}|[A-Za-z]+[-_]?\d{6,}|\d{7,}")


@dataclass(frozen=True)
class TextExtraction:
    """The work on one file."""

    path: Path
    folder: Path

    def __call__(self) -> Extracted:
        problems, numbers = Problems(), count()
        batches: list[PageBatch] = []
        for texts in in_batches(read_jsonl(self.path, problems)):
            # No title holds a "#", so the key is never taken for an entity's.
            articles = [self._article(f"{self.path.name}#{next(numbers)}", text, problems) for text in texts]
            batches.append(self._write(len(batches), articles))
        if not batches:
            raise UserError(f"{self.path} holds no texts. Check the file, or leave it out.")
        return Extracted(self.path, batches, problems=list(problems.lines(10)))

    def _article(self, key: str, annotated: AnnotatedText, problems: Problems) -> Article:
        """Like a page's prose, its text has no white space but single spaces and line breaks."""
        where, text = f"{self.path}, text {annotated.id}", _UNUSABLE.sub(" ", annotated.text)
        marked: list[str] = []
        keys, other_links, position = [], [], 0
        for start, end, entity, _ in annotated.mentions:
            entity = key_of_title(entity) if is_wiki_url(entity) else entity
            if _UNUSABLE.search(entity) or "\t" in entity or "\n" in entity:
                raise UserError(f"{where}: the id {entity!r} holds a control character. Remove it.")
            if entity in (NIL, ""):
                continue
            if not 0 < len(anchor := " ".join(text[start:end].split())) <= MAX_ANCHOR_LENGTH:
                problems.add(LEFT_OUT, where, f"{start}-{end} must have 1 to {MAX_ANCHOR_LENGTH} characters")
            elif start < position:
                # A token has one tag, so an overlapping link is only counted.
                other_links.append((anchor, entity))
            else:
                marked += (text[position:start], LINK_START, anchor, LINK_END)
                keys.append(entity)
                position = end
        spaced = _SPACES.sub(lambda run: "\n" if "\n" in run[0] else " ", "".join(marked) + text[position:])
        return Article(key, *locate_links(spaced.strip(), keys), other_links, names=[])

    def _write(self, number: int, articles: list[Article]) -> PageBatch:
        batch = PageBatch(self.folder / str(number))
        records = [PageRecord(article.key, Kind.LINKED_TEXT, 0, "", 0, []) for article in articles]
        batch.write(records, dict(enumerate(articles)))
        return batch


def settle_ids(batches: Iterable[PageBatch], directory: PageDirectory, *, is_whole: bool) -> dict[str, str]:
    """Returns the ids in these batches that are no titles of the wiki, each with its most used anchor.

    A title written with spaces becomes a redirect of `directory`.
    """
    anchors: dict[str, Counter[str]] = defaultdict(Counter)
    for batch in batches:
        for anchor, key, n_uses in read_run(batch.counts):
            if directory.has_title(title := key.replace(" ", "_")):
                if title != key:
                    directory.redirects[key] = directory.redirects.get(title, title)
            elif is_whole or _CODE.fullmatch(key) or directory.wiki.article_key(key) != title:
                anchors[key][anchor] += n_uses
    return {key: min(uses, key=lambda name: (-uses[name], name)) for key, uses in anchors.items()}
