"""Tells articles from redirects and disambiguation pages, and takes from each what the corpus needs."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from spacy_el.kb.names import title_of, without_qualifier
from spacy_el.wikipedia.dump.xml_pages import Page
from spacy_el.wikipedia.markup.blocks import TooDeep
from spacy_el.wikipedia.markup.conventions import DISAMBIGUATION_QUALIFIER, DISAMBIGUATION_TEMPLATES
from spacy_el.wikipedia.markup.wiki import Target, Wiki, page_key
from spacy_el.wikipedia.markup.wikitext import Link, Prose, extract, links_in

_REDIRECT = re.compile(r"\s*+#\s*+(\w++)\s*+:?\s*+\[\[([^\[\]|\n]*+)")
SECTION = "#"
_PERSON = re.compile(
    r"Category: ?(?:\d+s? (?:BC )?(?:births|deaths)|Living people)|Kategorie:(?:Mann|Frau)\b"
)
_LIFE_DATES = re.compile(
    r"[(;,] ?born |[(;] ?(?:\d\d? \w+|\w+ \d\d?,) \d{4} ?[-–—] ?(?:\d\d? \w+|\w+ \d\d?,) \d{4}"
)
_LAST_SECTIONS = re.compile(r"\n=+ *(?:See also|References|External links)", re.I)
_ARTICLE_TEMPLATES = {"italic disambiguation", "needs disambiguation"}
_NAME_SUFFIX = re.compile(r"[JS]r\.?|[IVX]+")


class Kind(StrEnum):
    """The values name the manifest's counts."""

    ARTICLE = "article"
    REDIRECT = "redirect"
    DISAMBIGUATION = "disambiguation"
    # These four are entities, but give no text.
    EMPTY = "empty"
    OVERSIZED = "oversized"
    TOO_DEEP = "too_deeply_nested"
    NOT_WIKITEXT = "not_wikitext"
    # A text from JSONL, which is no entity.
    LINKED_TEXT = "linked_text"
    # These two are nothing to the corpus.
    OTHER_NAMESPACE = "other_namespace"
    UNTITLED = "untitled"


@dataclass(frozen=True)
class Article:
    key: str
    text: str
    links: list[Link]
    other_links: list[tuple[str, str]]
    # What the text may call its subject, starting with the title without its qualifier.
    names: list[str]

    def all_links(self) -> list[tuple[str, str]]:
        """(anchor, target key) for each link, within and outside the prose."""
        in_prose = [(self.text[start:end], target) for start, end, target in self.links]
        return in_prose + [(anchor, target) for anchor, target in self.other_links]


@dataclass(frozen=True)
class PageContent:
    kind: Kind
    # A redirect's target, unless that is no article, or the senses that a disambiguation page lists.
    # SECTION follows the target of a redirect that leads to a part of it.
    targets: list[str] = field(default_factory=list)
    article: Article | None = None


def read_page(page: Page, wiki: Wiki, *, is_disambiguation: bool = False) -> PageContent:
    """`is_disambiguation` is what the page_props table says; templates and the title may say so too."""
    key = page_key(page.title)
    if not key:
        return PageContent(Kind.UNTITLED)
    if page.namespace or (page.namespace is None and wiki.kind_of(page.title) is not Target.ARTICLE):
        return PageContent(Kind.OTHER_NAMESPACE)
    if (target := _redirect_target(page)) is not None:
        targets = list(filter(None, [wiki.article_key(target)]))
        # The <redirect> element leaves the section out.
        if targets and (link := _REDIRECT.match(page.text or "")) and link[2].partition("#")[2].strip():
            targets.append(SECTION)
        return PageContent(Kind.REDIRECT, targets)
    if page.text is None:
        return PageContent(Kind.OVERSIZED)
    if not page.is_wikitext:
        return PageContent(Kind.NOT_WIKITEXT)
    try:
        prose = extract(page.text, wiki)
    except TooDeep:
        return PageContent(Kind.TOO_DEEP)
    if is_disambiguation or _looks_like_disambiguation(key, page.text, prose):
        return PageContent(Kind.DISAMBIGUATION, _senses(page.text, wiki))
    if not prose.text and not prose.other_links:
        return PageContent(Kind.EMPTY)
    names = _subject_names(key, page.text, prose)
    return PageContent(Kind.ARTICLE, article=Article(key, prose.text, prose.links, prose.other_links, names))


def _redirect_target(page: Page) -> str | None:
    if page.redirect:
        return page.redirect
    found = _REDIRECT.match(page.text or "")
    # The keyword is translated on other wikis, where only the <redirect> element tells it from a list item.
    if found and (page.redirect is not None or found[1].lower() == "redirect"):
        return found[2]
    return page.redirect


def _looks_like_disambiguation(key: str, wikitext: str, prose: Prose) -> bool:
    return (
        not prose.templates.isdisjoint(DISAMBIGUATION_TEMPLATES)
        or any(name.endswith(" disambiguation") for name in prose.templates - _ARTICLE_TEMPLATES)
        or "__DISAMBIG__" in wikitext
        or bool(DISAMBIGUATION_QUALIFIER.search(key))
    )


def _senses(wikitext: str, wiki: Wiki) -> list[str]:
    """The first link of each list item, and a main sense in bold. Later links only describe the sense."""
    lines = _LAST_SECTIONS.split(wikitext)[0].split("\n")
    items = [line for line in lines if line.startswith(("*", "#")) or "'''[[" in line[:20]]
    return sorted({links[0][1] for item in items if (links := links_in(item, wiki))})


def _subject_names(key: str, wikitext: str, prose: Prose) -> list[str]:
    title = without_qualifier(title_of(key)).strip()
    names = [title, *prose.bold_names]
    words = [word for word in title.split() if not _NAME_SUFFIX.fullmatch(word)]
    is_person = _PERSON.search(wikitext) or _LIFE_DATES.search(prose.text, 0, 150)
    if is_person and 2 <= len(words) <= 5 and not {"of", "the", "and"}.intersection(words):
        names.append(words[-1])
    return list(dict.fromkeys(names))
