"""Wikitext to prose with exact link offsets."""

import re
from dataclasses import dataclass
from itertools import accumulate

from spacy_el.wikipedia.markup import blocks
from spacy_el.wikipedia.markup.inline import GAP, LINK_END, LINK_START, escape, is_plain, plain_text, tidy
from spacy_el.wikipedia.markup.table_cells import without_loose_cells
from spacy_el.wikipedia.markup.variants import with_one_variant
from spacy_el.wikipedia.markup.wiki import Target, Wiki

# Longer anchors stay as plain text, so that any link fits in a chunk.
MAX_ANCHOR_LENGTH = 300

# (start, end, target key). A plain tuple, because a whole dump makes hundreds of millions.
Link = tuple[int, int, str]

_CONTROLS = [chr(code) for code in range(32) if chr(code) not in "\t\n\r"]
# Whatever may leave an anchor empty, or with white space at an end, once it is removed.
_MARKUP = re.compile(r"[<&\[\]{}_/'\x03\xad\u200b-\u200f\u2060\ufeff]").search
_BOLD = re.compile(r"'''(?!')([^\n]{1,150}?)'''")
_LEAD_LENGTH = 1000


@dataclass(frozen=True)
class Prose:
    """One line of `text` is one paragraph or list item. Link targets may still be redirects."""

    text: str
    links: list[Link]
    # (anchor, target key) of the links in infoboxes, tables, captions and headings.
    other_links: list[tuple[str, str]]
    # What the lead sets in bold: by convention, the subject's names.
    bold_names: list[str]
    templates: set[str]


def extract(wikitext: str, wiki: Wiki) -> Prose:
    """Raises `blocks.TooDeep`, and nothing else."""
    for control in _CONTROLS:
        if control in wikitext:
            wikitext = wikitext.replace(control, "")
    aside: list[str] = []
    templates: set[str] = set()
    text = blocks.without_opaque_tags(wikitext, aside)
    # Variants and templates may each hold the other.
    text = with_one_variant(text, wiki.language)
    text = with_one_variant(blocks.without_templates(text, aside, templates, wiki.language), wiki.language)
    text = blocks.without_tables(text, aside)
    text = blocks.without_hidden_links(text, wiki, aside)
    text = without_loose_cells(text, aside)
    text, targets = _mark_links(blocks.paragraphs(text, aside), wiki)
    bold_names = _bold_names(text)
    text, links = locate_links(tidy(plain_text(text)), targets)
    return Prose(text, links, links_in("\n".join(aside), wiki), bold_names, templates)


def links_in(wikitext: str, wiki: Wiki) -> list[tuple[str, str]]:
    """The (anchor, target key) of every link to an article."""
    return [
        (anchor, key)
        for target, label, trail in wiki.link_pattern.findall(with_one_variant(wikitext, wiki.language))
        if (key := wiki.article_key(target))
        and 0 < len(anchor := _clean_anchor((label or target.lstrip(": ")) + trail)) <= MAX_ANCHOR_LENGTH
    ]


def _clean_anchor(anchor: str) -> str:
    return anchor.strip() if is_plain(anchor) else " ".join(plain_text(anchor).split())


def _mark_links(text: str, wiki: Wiki) -> tuple[str, list[str]]:
    """Put marks around anchors. No later step removes a mark, so the nth pair belongs to the nth target."""
    pieces = wiki.link_pattern.split(text)
    marked, keys = [pieces[0]], []
    article_key = wiki.article_key
    for target, label, trail, after in zip(*(pieces[i::4] for i in (1, 2, 3, 4)), strict=True):
        key = article_key(target)
        anchor = (label or (target.lstrip(": ") if key else _foreign_label(target, wiki))) + trail
        if key and (anchor != anchor.strip() or _MARKUP(anchor)):
            marked.append(" " * anchor.startswith(" "))
            after = " " * anchor.endswith(" ") + after
            anchor = escape(_clean_anchor(anchor).replace("&", "&amp;"))
        if key and anchor:
            keys.append(key)
            marked += (LINK_START, anchor, LINK_END, after)
        else:
            marked += (GAP, anchor, GAP, after)
    return "".join(marked), keys


def _foreign_label(target: str, wiki: Wiki) -> str:
    target = target.lstrip(": ")
    return target.lstrip("#") if wiki.kind_of(target) is Target.ARTICLE else target.rpartition(":")[2]


def locate_links(marked: str, keys: list[str]) -> tuple[str, list[Link]]:
    """The text without the marks around its anchors, and their offsets in it."""
    pieces = marked.replace(LINK_END, LINK_START).split(LINK_START)
    offsets = list(accumulate(map(len, pieces)))
    links = [
        (start, end, key)
        for start, end, key in zip(offsets[:-1:2], offsets[1::2], keys, strict=True)
        if 0 < end - start <= MAX_ANCHOR_LENGTH
    ]
    return "".join(pieces), links


def _bold_names(marked: str) -> list[str]:
    lead = marked[:_LEAD_LENGTH].replace(LINK_START, "").replace(LINK_END, "")
    return [name for bold in _BOLD.findall(lead) if (name := _clean_anchor(bold).strip(",;:'\""))]
