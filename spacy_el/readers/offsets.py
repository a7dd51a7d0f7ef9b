"""Checks a mention's offsets against its text, and repairs them where only one reading fits."""

import re
import unicodedata
from collections.abc import Mapping

from spacy_el.errors import UserError
from spacy_el.readers.annotated import Mention
from spacy_el.readers.problems import Problems

REPAIRED = "Offsets repaired"
LEFT_OUT = "Mentions left out"
INSIDE_A_WORD = "Mentions kept that start or end inside a word"
SEVERAL = "Mentions of several entities, kept with the first"

# Up to the end of Armenian: scripts that put spaces between words, and no particles on them.
_TWO_LETTERS = re.compile(r"(?:(?=[^\W\d_])[\x00-\u058f]){2}")


def offset_in(item: Mapping[str, object], field: str, where: str) -> int:
    # Data frames turn 4 into 4.0, and forms into "4".
    value = item.get(field)
    if not (found := re.fullmatch(r"(-?\d{1,15})(\.0*)?", str(value))):
        raise UserError(f'{where}: a mention\'s "start" and "end" must be whole numbers, not {value!r:.40}.')
    return int(found[1])


def checked_mention(
    text: str, mention: Mention, written: str | None, where: str, problems: Problems
) -> Mention | None:
    """`written` is the mention's text, where the source repeats it. None where it cannot be placed."""
    start, end = mention.start, mention.end
    found = text[start:end] if 0 <= start < end <= len(text) else ""
    if written is not None and found.split() != written.split():
        cause = f"{start}-{end} is {found[:60]!r}, not {written[:60]!r}"
        spellings = (written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD")))
        moved = (_relocated(text, start, end, one.strip()) for one in spellings if one.strip())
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
    if written is None and _cuts_a_word(text, start, end):
        problems.add(INSIDE_A_WORD, where, f"{start}-{end} is {found[:60]!r}")
    return mention._replace(start=start, end=end)


def _relocated(text: str, start: int, end: int, written: str) -> tuple[int, int] | None:
    recounted = [one for one in _other_countings(text, start) if text.startswith(written, one)]
    every = [m.start() for m in re.finditer(re.escape(written), text) if not _cuts_a_word(text, *m.span())]
    near = [one for one in every if one <= end and start <= one + len(written)]
    only = next((group[0] for group in (recounted, near, every) if len(group) == 1), None)
    return None if only is None else (only, only + len(written))


def _other_countings(text: str, start: int) -> set[int]:
    """Where `start` lies if it counts characters, UTF-8 bytes, UTF-16 units, or two for a line end."""
    if start < 0:
        return set()
    return {
        start,
        len(text.encode("utf-8", "replace")[:start].decode("utf-8", "ignore")),
        len(text.encode("utf-16-le", "replace")[: 2 * start].decode("utf-16-le", "ignore")),
        len(text.replace("\n", "\r\n")[:start].replace("\r\n", "\n")),
    }


def _cuts_a_word(text: str, start: int, end: int) -> bool:
    return any(edge > 0 and _TWO_LETTERS.match(text, edge - 1) for edge in (start, end))
