"""Markup within a line: quotes, HTML tags, external links and character entities."""

import html
import re
from html.entities import html5

from spacy_el.wikipedia.markup.conventions import word_set

# Control characters cannot occur in XML, which leaves them free to mark places while the text is rewritten.
LINK_START, LINK_END = "\x01", "\x02"
# Stands where something was removed, so that the markup on its two sides does not run together.
GAP = "\x03"

_BLOCK_TAGS = word_set("blockquote caption center dd div dl dt h1 h2 h3 h4 h5 h6 hr li ol p poem tr ul")
_SPACING_TAGS = word_set("br td th")
_INLINE_TAGS = word_set("""
    abbr b bdi bdo big cite code data del dfn em font i ins kbd mark noinclude nowiki onlyinclude q rb ref
    references rp rt ruby s samp section small span strike strong sub sup table tbody thead time tt u var wbr
    gallery math pre
""")
_TAG_TEXT = (
    dict.fromkeys(_BLOCK_TAGS, "\n") | dict.fromkeys(_SPACING_TAGS, " ") | dict.fromkeys(_INLINE_TAGS, GAP)
)
_TAG = re.compile(r"</?([a-zA-Z][a-zA-Z0-9]*+)(?:[\s/][^<>\x01\x02]*+)?>")
_EXTERNAL_LINK = re.compile(r"\[(?:https?:|ftp:|mailto:|irc:)?//[^\s\[\]\x01\x02]*+ ?([^\[\]\n]*+)\]", re.I)
_BARE_URL = re.compile(r"https?://[^\s\x01\x02<>]*[^\s\x01\x02<>.,;:)]")
_SWITCH = re.compile(r"__[^\W\d_a-z]++(?:_[^\W\d_a-z]++)*+__")
_STRAYS = [
    (mark, re.compile(pattern))
    for mark, pattern in (("[", r"\[\["), ("]", r"\]\]"), ("{", r"\{[{|]"), ("}", r"\}\}"), ("|", r"\|\}"))
]
_QUOTED_LINE = re.compile("''.*")
_QUOTES = re.compile(r"(''+)")
_ENTITY = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});")
_ESCAPES = {ord(mark): f"&#{ord(mark)};" for mark in "[]{}<>|'=*!_:"}
_ODD_SPACES = "\t\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
# Letters, digits and the punctuation that is never markup. Most anchors and targets hold nothing else.
_HAS_PLAIN_CHARACTERS = re.compile(r"[a-zA-Z ,.()–\w-]*+").fullmatch
_SPACES = re.compile("  +")
_AFTER_BRACKET = re.compile(r"\([ ,;:]+")
_BEFORE_BRACKET = re.compile(r"(?<![ ,;:])[ ,;:]++\)")
_BEFORE_STOP = re.compile(r" ([,.])(?=\s|$)")
# These start with the rarer character, which makes them far quicker than the patterns that they guard.
_HAS_LOOSE_COMMA = re.compile(",(?<=[ ,],)").search
_HAS_LOOSE_STOP = re.compile(r"\.(?<= \.)").search
_HAS_LOOSE_BRACKET = re.compile(r"\)(?<=[ ,;:(]\))").search


def is_plain(text: str) -> bool:
    return bool(_HAS_PLAIN_CHARACTERS(text)) and "_" not in text and "  " not in text


def escape(text: str) -> str:
    """Hide markup characters until entities are decoded."""
    return text.translate(_ESCAPES)


def decode_entities(text: str) -> str:
    return _ENTITY.sub(_decode_entity, text) if "&" in text else text


def _decode_entity(found: re.Match[str]) -> str:
    name = found[1]
    decoded = html.unescape(found[0]) if name[0] == "#" else html5.get(name + ";", found[0])
    return " " if decoded.isspace() else decoded


def plain_text(text: str) -> str:
    """Remove inline markup. Line breaks and the marks around links stay."""
    if "<" in text:
        text = _TAG.sub(lambda tag: _TAG_TEXT.get(tag[1].lower(), tag[0]), text)
    # Each guard is a search for one character, which is many times faster than any other search.
    if "/" in text:
        text = _BARE_URL.sub("", _EXTERNAL_LINK.sub(r"\1", text))
    if "_" in text:
        text = _SWITCH.sub("", text)
    if "'" in text:
        text = _QUOTED_LINE.sub(_without_quotes, text)
    for mark, stray in _STRAYS:
        if mark in text:
            text = stray.sub("", text)
    text = decode_entities(text.replace(GAP, ""))
    if text.isascii():
        return text.replace("\t", " ").replace("\r", " ")
    for characters, replacement in ((_ODD_SPACES, " "), (_INVISIBLE, "")):
        for character in characters:
            if character in text:
                text = text.replace(character, replacement)
    return text


def _without_quotes(found: re.Match[str]) -> str:
    line = found[0]
    if "'''" not in line:
        return line.replace("''", "")
    pieces = _QUOTES.split(line)
    lengths = [len(run) for run in pieces[1::2]]
    kept = ["'" if length == 4 else "'" * (length - 5) for length in lengths]
    n_italics = sum(length == 2 or length >= 5 for length in lengths)
    n_bold = sum(length >= 3 for length in lengths)
    if n_italics % 2 and n_bold % 2:
        # As in ''Mir'''s and l'''Express'': one bold mark is an apostrophe beside an italic mark.
        before = [found.string[found.start() - 1 : found.start()], *pieces[2::2]]
        after_word = [i for i, length in enumerate(lengths) if length == 3 and before[i][-1:].strip()]
        if after_word:
            kept[after_word[0]] = "'"
    pieces[1::2] = kept
    return "".join(pieces)


def tidy(text: str) -> str:
    """Close the holes that removed markup leaves in spacing and punctuation, and drop empty lines."""
    lines = []
    for line in _AFTER_BRACKET.sub("(", text).split("\n"):
        if "  " in line:
            line = _SPACES.sub(" ", line)
        if ")" in line and _HAS_LOOSE_BRACKET(line):
            line = _BEFORE_BRACKET.sub(")", line).replace(" ()", "").removeprefix("()")
        if _HAS_LOOSE_COMMA(line) or _HAS_LOOSE_STOP(line):
            line = _BEFORE_STOP.sub(r"\1", line).replace(",,", ",")
        line = line.lstrip(" ,;:").rstrip()
        if len(line) > 8 or LINK_START in line or LINK_END in line or any(map(str.isalnum, line)):
            lines.append(line)
    return "\n".join(lines)
