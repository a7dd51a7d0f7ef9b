"""Checks a mention's offsets against its text, and repairs them where only one reading fits."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spacy_el.errors import UserError
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedSpan, AnnotatedText
from spacy_el.readers.json_records import text_field, tidy_id
from spacy_el.readers.problems import Problems

REPAIRED = "Offsets repaired"
LEFT_OUT = "Mentions left out"
INSIDE_A_WORD = "Mentions kept that start or end inside a word"
SEVERAL = "Mentions of several entities, kept with the first"

# Up to the end of Armenian: scripts that put spaces between words, and no particles on them.
_TWO_LETTERS = re.compile(r"(?:(?=[^\W\d_])[\x00-\u058f]){2}")


class Stated(NamedTuple):
    """A mention as its source gives it. `written` is its text, if the source repeats that."""

    mention: AnnotatedSpan
    written: str | None
    where: str


def stated_in(item: dict[str, Any], entity: str, where: str) -> Stated:
    """From an object with "start" and "end", and perhaps "label" and "text"."""
    label = text_field(item, "label", where) or DEFAULT_LABEL
    mention = AnnotatedSpan(
        _offset_in(item, "start", where), _offset_in(item, "end", where), tidy_id(entity), label
    )
    return Stated(mention, text_field(item, "text", where), where)


def checked_text(
    name: str, text: str, stated: Sequence[Stated], problems: Problems, *, exhaustive: bool = True
) -> AnnotatedText:
    """A text that loses a mention is not exhaustive, or that name would be taught as none."""
    mentions = [checked_mention(text, *mention, problems) for mention in stated]
    kept = tuple(sorted(set(filter(None, mentions))))
    return AnnotatedText(name, text, kept, exhaustive and None not in mentions)


def _offset_in(item: Mapping[str, object], field: str, where: str) -> int:
    # Data frames turn 4 into 4.0, and forms into "4".
    value = item.get(field)
    if not (found := re.fullmatch(r"(-?\d{1,15})(\.0*)?", str(value))):
        raise UserError(f'{where}: a mention\'s "start" and "end" must be whole numbers, not {value!r:.40}.')
    return int(found[1])


def checked_mention(
    text: str, mention: AnnotatedSpan, written: str | None, where: str, problems: Problems
) -> AnnotatedSpan | None:
    """`written` is the mention's text, where the source repeats it. None where it cannot be placed."""
    start, end = mention.start, mention.end
    found = text[start:end] if 0 <= start < end <= len(text) else ""
    if written is not None and found.split() != written.split():
        cause = f"{start}-{end} is {found[:60]!r}, not {written[:60]!r}"
        spellings = (written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD")))
        moved = (_relocated(text, start, end, form.strip()) for form in spellings if form.strip())
        if (better := next(filter(None, moved), None)) is None:
            problems.add(LEFT_OUT, where, cause)
            return None
        problems.add(REPAIRED, where, f"{cause}; moved to {better[0]}-{better[1]}")
        return mention._replace(start=better[0], end=better[1])
    if not found.strip():
        problems.add(LEFT_OUT, where, f"{start}-{end} covers no word of the {len(text):,} characters")
        return None
    if found != found.strip():
        problems.add(REPAIRED, where, f"took the white space off {found[:60]!r}")
        start, end = end - len(found.lstrip()), start + len(found.rstrip())
    if written is None and cuts_a_word(text, start, end):
        problems.add(INSIDE_A_WORD, where, f"{start}-{end} is {found[:60]!r}")
    return mention._replace(start=start, end=end)


def _relocated(text: str, start: int, end: int, written: str) -> tuple[int, int] | None:
    # A source may repeat a line break as a space.
    pattern = re.compile(r"\s+".join(map(re.escape, written.split())))
    recounted = [found.span() for at in _other_countings(text, start) if (found := pattern.match(text, at))]
    every = [found.span() for found in pattern.finditer(text) if not cuts_a_word(text, *found.span())]
    near = [(first, last) for first, last in every if first <= end and start <= last]
    return next((group[0] for group in (recounted, near, every) if len(group) == 1), None)


def _other_countings(text: str, start: int) -> set[int]:
    """Where `start` lies if it counts characters, UTF-8 bytes, UTF-16 units, or another kind of line end."""
    if start < 0:
        return set()
    return {
        start,
        len(text.encode("utf-8", "replace")[:start].decode("utf-8", "ignore")),
        from_utf16(text, start),
        from_short_line_ends(text, start),
        len(text.replace("\n", "\r\n")[:start].replace("\r\n", "\n")),
    }


def from_utf16(text: str, offset: int) -> int:
    """The position that JavaScript means, for which an emoji has two units."""
    units = text.encode("utf-16-le", "replace")
    return len(units[: 2 * offset].decode("utf-16-le", "ignore")) + max(offset - len(units) // 2, 0)


def from_short_line_ends(text: str, offset: int) -> int:
    """The position that is meant if CRLF counts as one character."""
    for line_end in re.finditer("\r\n", text):
        if line_end.start() >= offset:
            break
        offset += 1
    return offset


def cuts_a_word(text: str, start: int, end: int) -> bool:
    return any(edge > 0 and _TWO_LETTERS.match(text, edge - 1) for edge in (start, end))
