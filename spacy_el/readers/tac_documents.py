"""The text around a TAC query's name in its source document."""

import re
import unicodedata

from spacy_el.kb.titles import resolve_references

CONTEXT_BYTES = 256

# The documents are SGML that need not be well-formed, so no XML parser can read them.
_HEADER_FIELD = re.compile(r"<(DOCID|DOCNO|DOCTYPE|DATETIME|POSTDATE)\b[^<>]*>[^<]*", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:a|b|i|em|img|span)(?:\s[^<>]*)?/?>", re.IGNORECASE)
_BLOCK_TAG = re.compile(r"<(?:/?[A-Za-z]\w*(?:\s[^<>]*)?/?|[?!][^<>]*)>")


def plain_text(sgml: str) -> str:
    """One line for each block: the sources wrap their lines anywhere, even inside a name."""
    blocks = _BLOCK_TAG.split(_INLINE_TAG.sub("", _HEADER_FIELD.sub("", sgml)))
    lines = (" ".join(resolve_references(resolve_references(block)).split()) for block in blocks)
    return unicodedata.normalize("NFC", "\n".join(filter(None, lines)))


def find_name(text: str, name: str, near: int = 0) -> tuple[int, int] | None:
    """The occurrence nearest to `near`. A whole word beats part of one, and the exact case beats another."""
    pattern = r"\s+".join(map(re.escape, unicodedata.normalize("NFC", name).split()))
    whole_word = rf"(?<!\w){pattern}(?!\w)"
    for expression in (whole_word, f"(?i){whole_word}", pattern, f"(?i){pattern}"):
        if spans := [found.span() for found in re.finditer(expression, text)]:
            return min(spans, key=lambda span: abs(span[0] - near))
    return None


def context_around(text: str, start: int, end: int) -> tuple[str, str]:
    """At most CONTEXT_BYTES of UTF-8 before and after, without the character that the limit would split."""
    before = text[max(start - CONTEXT_BYTES, 0) : start].encode()[-CONTEXT_BYTES:]
    after = text[end : end + CONTEXT_BYTES].encode()[:CONTEXT_BYTES]
    return before.decode(errors="ignore").lstrip(), after.decode(errors="ignore").rstrip()
