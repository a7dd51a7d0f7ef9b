"""Entity keys from the ways in which data sets spell Wikipedia titles."""

import html
import re
from urllib.parse import unquote

from spacy_el.kb.names import in_normal_form
from spacy_el.kb.records import NIL

_UNICODE_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
# With the semicolon only: `html.unescape` alone would also change "Barnes&noble".
_CHARACTER_REFERENCE = re.compile(r"&#?\w+;")
_WIKI_URL = re.compile(
    r"https?://[\w.-]*(?:wikipedia\.org/(?P<page>wiki/|w/index\.php\?(?:[^#]*&)?title=)|dbpedia\.org/(?:resource|page)/)",
    re.I,
)
# A title can hold "?", but no "#", and hardly a query such as "?oldid=5".
_AFTER_THE_TITLE = re.compile(r"#.*|\?[a-z_]+=.*", re.S)
_SPACES = re.compile(r"[\s_]+")
_NO_ENTITY = frozenset({NIL, "--NME--", "*null*"})


def key_of_title(title: str) -> str:
    r"""The key for a title or its URL: "AT&amp;T", "AT\u0026T" and ".../wiki/AT%26T" all give "AT&T"."""
    if (title := title.strip()) in _NO_ENTITY:
        return NIL
    if url := _WIKI_URL.match(title):
        title = title[url.end() :]
        if (url["page"] or "").endswith("="):
            title = title.partition("&")[0].replace("+", " ")
    title = unescape(title)
    # Some tools encode a URL twice, and Wikipedia allows no "%" before two hexadecimal digits in a title.
    for _ in range(3):
        if "%" not in title or "\ufffd" in (decoded := unquote(title)):
            break
        title = decoded
    if url:
        title = _AFTER_THE_TITLE.sub("", title)
    return _SPACES.sub("_", in_normal_form("NFC", title)).strip("_")


def is_wiki_url(text: str) -> bool:
    return _WIKI_URL.match(text) is not None


def unescape(text: str) -> str:
    r"""Resolve `\uXXXX` escapes and character references, even those that were escaped twice."""
    if "\\" in text:
        text = _UNICODE_ESCAPES.sub(_decode_escapes, text)
    return resolve_references(resolve_references(text))


def resolve_references(text: str) -> str:
    return _CHARACTER_REFERENCE.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text


def _decode_escapes(found: re.Match[str]) -> str:
    # A run at a time, so that surrogate pairs join.
    return bytes.fromhex(found[0].replace("\\u", "")).decode("utf-16-be", "replace")
