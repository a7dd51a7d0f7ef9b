"""One wiki's rules for titles and links."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from urllib.parse import unquote

from spacy_el.kb.records import NIL, Site
from spacy_el.wikipedia.markup.conventions import FOREIGN_PREFIXES, LANGUAGE_PREFIXES, link_trail
from spacy_el.wikipedia.markup.inline import GAP, decode_entities, is_plain

FILE_NAMESPACE = 6
CATEGORY_NAMESPACE = 14
MAX_TITLE_LENGTH = 255

_DIRECTION_MARKS = re.compile(f"[\u200e\u200f\u202a-\u202e\u00ad{GAP}]")
_ILLEGAL = re.compile(r"[<>\[\]{}|\x00-\x1f\ufffd]|^:")
_LANGUAGE_LIKE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*:\S")
_MEDIA_FILE = re.compile(r"\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|pdf|djvu|midi?|wav)\s*$", re.I)


class Target(Enum):
    ARTICLE = auto()
    FILE = auto()
    # Categories and links to other languages, which appear outside the text.
    HIDDEN = auto()
    # Other namespaces and other sites.
    FOREIGN = auto()


@dataclass(frozen=True)
class Wiki:
    """What a dump's header says. The defaults are for a dump without one."""

    language: str = "en"
    name: str = ""
    # The main page's URL.
    base: str = ""
    capitalises_titles: bool = True
    namespaces: tuple[tuple[str, int], ...] = ()

    @property
    def site(self) -> Site:
        if not self.base:
            return Site(self.language, f"https://{self.language}.wikipedia.org/wiki/")
        return Site(self.language, self._split_base()[0])

    @property
    def main_page(self) -> str:
        return page_key(unquote(self._split_base()[1]))

    def _split_base(self) -> tuple[str, str]:
        found = re.fullmatch(r"(.*?(?:/wiki/|[?&]title=)|.*/|)(.*)", self.base, re.S)
        return (found[1], found[2]) if found else ("", "")

    @cached_property
    def link_pattern(self) -> re.Pattern[str]:
        """Groups: the target, the label if there is one, and the trail."""
        plain = r"[^\[\]\n]*+"
        label = rf"{plain}(?:(?:\[{plain}\](?=[^\]]|\]\])|\[(?!\[)|\](?!\])){plain})*+"
        return re.compile(rf"\[\[([^\[\]|\n]*+)(?:\|({label}))?\]\]({link_trail(self.language)})")

    @cached_property
    def _prefixes(self) -> dict[str, Target]:
        special = {FILE_NAMESPACE: Target.FILE, CATEGORY_NAMESPACE: Target.HIDDEN}
        prefixes = dict.fromkeys(LANGUAGE_PREFIXES, Target.HIDDEN)
        prefixes |= dict.fromkeys(FOREIGN_PREFIXES, Target.FOREIGN)
        if self.namespaces:
            # These are namespaces on some wikis only, and the header has listed this wiki's.
            del prefixes["book"], prefixes["draft"]
        prefixes |= {"file": Target.FILE, "image": Target.FILE, "category": Target.HIDDEN}
        for name, number in self.namespaces:
            if number:
                prefixes[name.lower()] = special.get(number, Target.FOREIGN)
        return prefixes

    def kind_of(self, target: str) -> Target:
        prefix, colon, rest = target.partition(":")
        if not colon:
            return Target.ARTICLE
        if kind := self._prefixes.get(prefix.replace("_", " ").strip().lower()):
            return kind
        # Headers list neither the aliases of the file namespace nor the wiki's interwiki prefixes.
        if _MEDIA_FILE.search(rest):
            return Target.FILE
        if rest.startswith("//"):
            return Target.FOREIGN
        return Target.HIDDEN if _LANGUAGE_LIKE.match(target) else Target.ARTICLE

    def article_key(self, target: str) -> str:
        """The key of the article that a link names, or "" if it names something else."""
        if not is_plain(target):
            target = _DIRECTION_MARKS.sub("", decode_entities(unquote(target))).partition("#")[0]
            target = " ".join(target.replace("_", " ").split()).removeprefix(":")
            if _ILLEGAL.search(target) or self.kind_of(target) is not Target.ARTICLE:
                return ""
            target = unicodedata.normalize("NFC", target)
        key = target.strip().replace(" ", "_")
        if not key or len(key) > MAX_TITLE_LENGTH:
            return ""
        if key[0].islower() and self.capitalises_titles:
            key = _capital(key[0]) + key[1:]
        return page_key(key)


def page_key(title: str) -> str:
    """The key of a title that is already in the wiki's own spelling."""
    # The page "NIL" needs another key, since that one means "no entity". MediaWiki ignores the underscore.
    return f"{NIL}_" if title == NIL else title.replace(" ", "_")


def _capital(letter: str) -> str:
    # Title case leaves Georgian alone, as MediaWiki does, and "ß" has no single capital.
    capital = letter.title()
    return capital if len(capital) == 1 else letter
