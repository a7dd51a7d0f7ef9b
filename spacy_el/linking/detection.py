"""The mentions of a passage: the given spans, the mention head's names, and the user's own names."""

import re

import numpy as np

from spacy_el.catalog.catalog import Catalog
from spacy_el.kb.names import fold
from spacy_el.linking.linker import Linker
from spacy_el.linking.spotting import with_own_names
from spacy_el.text.decoding import decode_mentions
from spacy_el.text.markup import split_camel_case
from spacy_el.text.mentions import Occurrence
from spacy_el.text.passages import Passage
from spacy_el.text.pieces import CASE_BITS, UPPER
from spacy_el.text.tags import OUTSIDE, SINGLE

_OPENERS = {'"', "“", "'", "‘", "(", "["}
_CLOSERS = {'"', "”", "'", "’", "'s", "’s", "'S", ","}
# "The Times" keeps its article if that form has this share of the bare one's uses; "the Times" needs more.
_SHARE_TO_KEEP_ARTICLE = {"The": 0.3, "THE": 0.3, "the": 1.0}
_WORD = re.compile(r"[\w&/+-]+")
_GAIN_OF_KNOWN_ACRONYM, _USES_OF_KNOWN_ACRONYM = 3.0, 5
_BEFORE_SENTENCE = re.compile(r'(?:^|[.!?:\n"“])\s*$')
_LOWERCASE_SHARE_OF_NOUN, _N_FUNCTION_WORDS = 0.5, 100
_JOINED_LENGTHS = range(6, 30)


def find_mentions(linker: Linker, passage: Passage, tag_logits: np.ndarray) -> list[Occurrence]:
    """In the order of the text. Names are detected beside given spans too, since they are their context.

    tag_logits: (n_pieces, n_tags)
    """
    document, catalog = passage.document, linker.catalog
    logits = tag_logits[passage.word_offsets[:-1]]
    if linker.network.architecture.case_context and logits.shape[1] > SINGLE:
        logits[_known_acronyms(passage, catalog), SINGLE] += _GAIN_OF_KNOWN_ACRONYM
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    name_probabilities = 1 - odds[:, OUTSIDE] / odds.sum(axis=1)
    taken = document.is_taken
    tagged = [
        (first, last)
        for first, last in decode_mentions(logits, taken[passage.words], passage.follows_break())
        # A given span may lie between two words, on one that has no pieces.
        if not document.spans or not taken[passage.words[first] : passage.words[last]].any()
    ]
    # Fine-tuning may have taught the head that common nouns are mentions.
    if linker.network.architecture.case_context and not linker.fine_tuned_entities:
        tagged = [span for span in tagged if not _is_ordinary_word(linker, passage, *span)]
    mentions = with_own_names(linker, passage, tagged, name_probabilities)
    for mention in passage.given_occurrences():
        if mention.name.given is None:
            _trim(mention, passage, catalog)
        mentions.append(mention)
    by_piece = np.repeat(name_probabilities, np.diff(passage.word_offsets))
    totals = [0.0, *np.cumsum(by_piece, dtype=np.float64).tolist()]
    for mention in mentions:
        first, stop = mention.first_piece, mention.last_piece + 1
        mention.name_probability = (totals[stop] - totals[first]) / (stop - first)
        if mention.name.given is None:
            _respell(mention, passage, catalog)
        # In text without capitals, "turkey" may well be the country.
        if mention.name.is_lowercase and mention.name_probability > 0.5:
            mention.name = mention.name._replace(is_lowercase=False)
    return sorted(mentions, key=lambda mention: (mention.start, mention.end))


def _known_acronyms(passage: Passage, catalog: Catalog) -> list[int]:
    """Lone words in capitals, often linked to a title with those initials. The encoder reads WHO as "who"."""
    if catalog.profiles is None:
        return []
    is_upper = np.pad(passage.pieces.shapes[passage.word_offsets[:-1]] & CASE_BITS == UPPER, 1)
    known = []
    for word in np.flatnonzero(is_upper[1:-1] & ~is_upper[:-2] & ~is_upper[2:]).tolist():
        folded = passage.occurrence(word, word).name.folded
        senses = catalog.kb.senses_of_folded(folded)
        used = senses.rows[senses.counts >= _USES_OF_KNOWN_ACRONYM]
        if len(used) and used[0] in catalog.profiles.title_index.with_acronym(folded):
            known.append(word)
    return known


def _is_ordinary_word(linker: Linker, passage: Passage, first: int, last: int) -> bool:
    """Whether no capital marks it as a name, and it is an everyday word or mostly linked in lower case."""
    start, plain = int(passage.word_starts[first]), passage.document.words.plain
    text = plain[start : passage.word_ends[last]]
    opens_sentence = text[1:].islower() and _BEFORE_SENTENCE.search(plain, max(start - 4, 0), start)
    if not (text.islower() or opens_sentence):
        return False
    senses = linker.catalog.kb.senses(text)
    is_noun = senses.lowercase_counts.sum() > _LOWERCASE_SHARE_OF_NOUN * senses.counts.sum()
    if is_noun and opens_sentence and (profiles := linker.catalog.profiles):
        # "Macron" is a mark over a letter, and the surname of someone more prominent.
        is_noun = not (profiles.title_index.with_last_word(fold(text))[:1] < senses.rows[0]).any()
    return bool(is_noun) or linker.common_words.is_everyday_word(text.lower(), _N_FUNCTION_WORDS)


def _trim(mention: Occurrence, passage: Passage, catalog: Catalog) -> None:
    """Other recognisers put articles, possessives and quotes inside their spans."""
    first, last = passage.word_offsets.searchsorted([mention.first_piece, mention.last_piece], "right") - 1
    starts, ends, plain = passage.word_starts, passage.word_ends, passage.document.words.plain
    if starts[first] < mention.start or ends[last] > mention.end:
        return
    whole = first, last
    while first < last and plain[starts[last] : ends[last]] in _CLOSERS:
        last -= 1
    while first < last:
        word = plain[starts[first] : ends[first]]
        if share := _SHARE_TO_KEEP_ARTICLE.get(word):
            full, bare = (catalog.uses(fold(plain[starts[at] : ends[last]])) for at in (first, first + 1))
            if full > share * bare:
                break
        elif word not in _OPENERS:
            break
        first += 1
    if (first, last) != whole:
        core = passage.occurrence(first, last)
        mention.first_piece, mention.last_piece = core.first_piece, core.last_piece
        mention.look_up_as(core.text)


def _respell(mention: Occurrence, passage: Passage, catalog: Catalog) -> None:
    """Write out what the text abbreviates, and part the words that a hashtag joins."""
    document, text = passage.document, mention.text
    if definitions := document.definitions:
        if definition := definitions.get(text) or definitions.get(text.removesuffix("s")):
            return mention.look_up_as(definition.long_form)
        written = _WORD.sub(
            lambda word: one.long_form if (one := definitions.get(word[0])) else word[0], text
        )
        if written != text and "(" not in text and not catalog.knows(mention.name.folded):
            return mention.look_up_as(written)
    is_tag = any(mark in document.text[max(mention.start - 1, 0) : mention.start + 1] for mark in "#@")
    if is_tag and not catalog.knows(mention.name.folded):
        cuts = range(2, len(text) - 1) if len(text) in _JOINED_LENGTHS else ()
        forms = [split_camel_case(text), *(f"{text[:cut]} {text[cut:]}" for cut in cuts)]
        mention.look_up_as(max(forms, key=lambda form: catalog.uses(fold(form))))
    return None
