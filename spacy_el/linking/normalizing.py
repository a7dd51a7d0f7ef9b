"""Decides what is looked up for each mention. Fine-tuning and linking both do it here."""

import re
from collections.abc import Iterable, Sequence

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.names import fold
from spacy_el.linking.firm_names import with_other_conjunction
from spacy_el.linking.linker import Linker
from spacy_el.linking.listed.spots import keeps_short_form
from spacy_el.linking.tickers import has_letters_by_chance, write_out_tickers
from spacy_el.text.coreference import LongerNames
from spacy_el.text.elision import start_of_name
from spacy_el.text.markup import split_camel_case
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

_PERSON_LABELS = {"PER", "PERSON"}
_OPENERS = {'"', "“", "'", "‘", "(", "["}
_CLOSERS = {'"', "”", "'", "’", "'s", "’s", "'S", ","}
_WORD = re.compile(r"[\w&/+-]+")
_BROKEN_WORD = re.compile(r"(?<=[^\W\d_])[-‐\u00ad] (?=[^\W\d_])")
_LIFE_DATES = re.compile(r"(?:, |,? \()(?:b\. |born |ca?\. )?\d{3,4}\??(?: ?[-–] ?(?:\d{3,4})?\)?|\))\.?$")
_JOINED_LENGTHS = range(6, 30)


def normalize_mentions(linker: Linker, passage: Passage, mentions: Sequence[Mention]) -> None:
    """Changes the mentions in place. One with a given alias table is looked up as it stands."""
    catalog = linker.catalog
    for mention in mentions:
        if mention.name.given is None:
            if mention.number is not None:
                _trim(mention, passage, catalog)
            _write_out(mention, passage, linker)
            _respell(mention, catalog)
    write_out_tickers(linker, passage, mentions)
    for mention in mentions:
        # In text without capitals, "turkey" may well be the country.
        name = mention.name
        if name.is_lowercase and mention.name_probability > 0.5 and not linker.was_taught(name):
            mention.name = name._replace(is_lowercase=False)


def write_out_surnames(
    linker: Linker, names: LongerNames, mentions: Sequence[Mention], labels: Iterable[str]
) -> None:
    """Like an abbreviation, a surname is looked up as the listed name that the text has given for it.

    The scorer weighs a longer name itself, but the matcher of a user's names has not learned to.
    """
    gazetteer = linker.gazetteer
    for mention, label in zip(mentions, labels, strict=False):
        is_person = label in _PERSON_LABELS and mention.name.given is None and not mention.name.is_lowercase
        full_name = names.full_name(mention.text) if is_person and gazetteer else None
        if full_name and gazetteer and len(gazetteer.rows_named(full_name)):
            mention.look_up_as(full_name)
            mention.spotted = None


def _trim(mention: Mention, passage: Passage, catalog: Catalog) -> None:
    """Other recognisers put articles, possessives and quotes inside their spans."""
    words, (first, last) = passage.word_texts, passage.words_of(mention)
    if passage.word_starts[first] < mention.start or passage.word_ends[last] > mention.end:
        return
    whole = first, last
    while first < last and words[last] in _CLOSERS:
        last -= 1
    while first < last and (words[first] in _OPENERS or _is_stray_article(passage, first, last, catalog)):
        first += 1
    first = max(first, start_of_name(passage, first, last, catalog.uses) or 0)
    if (first, last) != whole:
        core = passage.mention(first, last)
        mention.first_piece, mention.last_piece = core.first_piece, core.last_piece
        mention.look_up_as(core.text)


def _is_stray_article(passage: Passage, first: int, last: int, catalog: Catalog) -> bool:
    """A capitalised article stays if the name is known with it, and any other if that is its usual form."""
    if (word := passage.word_texts[first]).lower() != "the":
        return False
    full, bare = (catalog.uses(fold(passage.text_of(at, last))) for at in (first, first + 1))
    return full <= bare if word.islower() else not full


def _respell(mention: Mention, catalog: Catalog) -> None:
    """For an unknown name, try joining a broken word, turning "Einstein, Albert" round, and "&" for "and"."""
    text = mention.text
    bare = _LIFE_DATES.sub("", text)
    surname, _, first_names = bare.partition(", ")
    turned, conjoined = f"{first_names} {surname}".strip(), with_other_conjunction(catalog, text)
    forms = dict.fromkeys([text, _BROKEN_WORD.sub("", text), bare, turned, conjoined])
    if len(forms) > 1 and not catalog.knows(mention.name.folded):
        mention.look_up_as(max(forms, key=lambda form: catalog.uses(fold(form))))


def _write_out(mention: Mention, passage: Passage, linker: Linker) -> None:
    """Write out what the text abbreviates, and part the words that a hashtag joins."""
    document, text, catalog = passage.document, mention.text, linker.catalog
    if definitions := document.definitions:
        # The spotter has already written out what it found.
        short_form = document.name_at(mention.start, mention.end)
        definition = definitions.get(short_form)
        if definition and has_letters_by_chance(linker, short_form, definition.long_form):
            return mention.look_up_as(short_form)
        if definition := definitions.get(text) or definitions.get(text.removesuffix("s")):
            stays = keeps_short_form(linker, text, definition.long_form)
            return mention.look_up_as(text if stays else definition.long_form)
        written = _WORD.sub(
            lambda word: defined.long_form if (defined := definitions.get(word[0])) else word[0], text
        )
        if written != text and "(" not in text and not catalog.knows(mention.name.folded):
            return mention.look_up_as(written)
    is_tag = any(mark in document.text[max(mention.start - 1, 0) : mention.start + 1] for mark in "#@")
    if is_tag and not catalog.knows(mention.name.folded):
        cuts = range(2, len(text) - 1) if len(text) in _JOINED_LENGTHS else ()
        forms = [split_camel_case(text), *(f"{text[:cut]} {text[cut:]}" for cut in cuts)]
        mention.look_up_as(max(forms, key=lambda form: catalog.uses(fold(form))))
    return None
