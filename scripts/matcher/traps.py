"""Adds names to a list that a text seems to hold, and does not mean."""

import random
import re
from collections.abc import Iterator, Sequence

from scripts.matcher.lists import PREFIX
from scripts.matcher.texts import ADJECTIVES, Paragraph
from spacy_el.gazetteer.normalize import FUNCTION_WORDS, word_of
from spacy_el.gazetteer.usage import usage_in
from spacy_el.kb.records import Entity

_WORD = r"\b([a-z]{3,})"
_ACCIDENTS = (
    # Two words that only a function word, or the end of a clause, keeps apart.
    (re.compile(rf"{_WORD} (?:in|on|to|for|with|and) {_WORD}\b"), "{} {}", 0.15),
    (re.compile(rf"{_WORD}[.,;:] ([A-Za-z][a-z]{{2,}})\b"), "{} {}", 0.12),
    # An article that looks like the letter of a kind.
    (re.compile(rf"{_WORD} a\b"), "{} A", 0.8),
)
_SHARE_WITH_KIND = 0.5
_MAX_LINKED = 0.12
_SHARE_OF_WORDS, _SHARE_OF_TWINS, _SHARE_OF_OPPOSITES = 0.3, 0.5, 0.1


def with_traps(
    records: Sequence[Entity], named: Sequence[Entity], paragraphs: Sequence[Paragraph], rng: random.Random
) -> list[Entity]:
    """`named` are described things with proper names, which lend their descriptions to everyday words."""
    linked = {PREFIX + key for paragraph in paragraphs for _, _, key in paragraph.links}
    kept, traps = [], list(_chance_names(records, named, paragraphs, rng))
    kinds = dict(_words_before_links(paragraphs))
    for record in records:
        # A text's word for the kind, as in "the band Mercury", is no part of the mention.
        if (kind := kinds.get(record.key)) and rng.random() < _SHARE_WITH_KIND:
            is_proper = record.name.istitle() and not record.name.endswith(")")
            changes = {"name": f"{record.name} ({kind})"}
            record = record._replace(**(changes if is_proper else {"aliases": (f"{record.name} {kind}",)}))
        if record.key in linked and rng.random() < _SHARE_OF_OPPOSITES:
            traps.append((record, f"{rng.choice(['Non-', 'Non-', 'non-', 'Anti-'])}{record.name}"))
            continue
        kept.append(record)
        if record.key in linked and " " not in record.name and rng.random() < _SHARE_OF_TWINS:
            traps.append((record, record.name.title() if record.name.isupper() else record.name.upper()))
    return kept + [
        model._replace(key=f"{PREFIX}(trap {number})", name=name, aliases=())
        for number, (model, name) in enumerate(traps)
    ]


def _words_before_links(paragraphs: Sequence[Paragraph]) -> Iterator[tuple[str, str]]:
    for paragraph in paragraphs:
        for start, _, key in paragraph.links:
            found = re.search(rf"{_WORD} $", paragraph.text[:start])
            if found and found[1] not in FUNCTION_WORDS and not ADJECTIVES.fullmatch(found[0]):
                yield PREFIX + key, found[1]


def _chance_names(
    records: Sequence[Entity], named: Sequence[Entity], paragraphs: Sequence[Paragraph], rng: random.Random
) -> Iterator[tuple[Entity, str]]:
    text, taken = (
        "\n".join(paragraph.text for paragraph in paragraphs),
        {record.name.lower() for record in records},
    )
    usage = usage_in("en")
    plain = set(usage.plain_codes.tolist())
    for word in sorted(set(re.findall(rf"{_WORD}\b", text)) - FUNCTION_WORDS - taken):
        # Plain words would mark the list as one that has names by chance, and traps stand for a clean list's.
        if word_of(word, "en").code in plain:
            continue
        # A term in a text is what the list means by it.
        if rng.random() < _SHARE_OF_WORDS and usage.of_word(word).linked_in_lowercase < _MAX_LINKED:
            is_symbol = len(word) < 7 and rng.random() < 0.5
            yield (rng.choice(records), word.upper()) if is_symbol else (rng.choice(named), word.title())
    for pattern, form, share in _ACCIDENTS:
        for found in pattern.finditer(text):
            if rng.random() < share and FUNCTION_WORDS.isdisjoint(found.groups()):
                name = form.format(*map(str.lower, found.groups()))
                yield rng.choice(records), rng.choice([name, name[0].upper() + name[1:]])
