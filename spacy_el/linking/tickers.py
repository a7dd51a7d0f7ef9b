"""Decides whether a code in brackets stands for the name before it, as in "Intel (INTC)".

Such a bracket may as well hold a country, a party, an employer, a currency or a news agency. So the code
needs the name's letters, an exchange, or a firm before it and no meaning of its own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spacy_el.catalog.kind_codes import NO_KIND, kind_numbers
from spacy_el.gazetteer.normalize import LEGAL_FORMS
from spacy_el.kb.names import fold
from spacy_el.linking.linker import Linker
from spacy_el.model.kinds import KINDS
from spacy_el.text.mentions import Mention
from spacy_el.text.passages import Passage

_LEGAL_FORM = "|".join(r"\.?".join(form) for form in LEGAL_FORMS)
_BRACKET = re.compile(
    rf"""
    \.? (?P<rest> (?: [ ] [A-Z][a-z]{{1,12}} ){{0,2}}? )
    (?i: ,? (?:\s&)? \s (?:{_LEGAL_FORM}) \.? ){{0,2}} (?:['’]s?)? (?P<noun> \s [a-z]{{1,12}} )?
    \s{{0,3}} \( \s? (?: (?P<label> [^\W\d][\w ]{{1,24}} ) : \s? )?
    (?P<dollar> \$ )? (?P<code> (?P<root> [A-Z\d][A-Z\d&]{{0,9}} ) (?: [./-][A-Za-z]{{1,2}} )? ) \s? [),;]
    """,
    re.VERBOSE,
)
# Any other label, such as "TV" or "Reuters", may as well introduce a broadcaster or an agency.
_EXCHANGE = re.compile(
    r"""\b(?: NYSE | NASDAQ | AMEX | OTC | CBOE | TSX | Euronext | Xetra | ticker | symbol )
    | \b(?: LSE | LON | FWB | ETR | EPA | AMS | BIT | BME | SIX | SWX | OMX | STO | MOEX | TASE | JSE
    | TYO | TSE | KRX | HKEX | HKG | SEHK | SSE | SHA | SZSE | TWSE | SGX | NSE | BSE
    | ASX | NZX | BMV | B3 | exchange )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_BEFORE_CODE = re.compile(r"^(?:[^:]*:\s?)?\$?")
# Countries, currencies and agencies have shorter codes, which a knowledge base may lack.
_MIN_LONG_CODE = 4
# Shorter ones are too often words or initials.
_MIN_BARE_CODE = 3
# A name is of a kind if so great a share of its uses are.
_MIN_SHARE_OF_KIND, _MAX_NAMESAKES = 0.2, 4
_MAX_USES_OF_RARE_CODE = 20
_KINDS_OF_AFFILIATIONS = {"country", "region", "company", "organization"}
_MAX_WORDS_OF_UNKNOWN_PERSON = 2


@dataclass(frozen=True)
class _Bracket:
    name: str
    code: str
    # Without a share class or a market's suffix, as in "BRK.B".
    root: str
    # Whether an exchange or a dollar sign says that it is a code.
    is_marked: bool
    # Whether a word such as "Group" or "shares" lies between the name and the bracket.
    is_apart: bool


def write_out_tickers(linker: Linker, passage: Passage, mentions: Sequence[Mention]) -> None:
    """Look up each code as the name that it follows, here or in an earlier passage."""
    document, names = passage.document, passage.longer_names.by_code
    brackets = list(_find_brackets(document.words.plain, mentions))
    # Among tickers, a firm's bracket is one too, whatever its letters.
    for is_among_tickers in (False, True):
        for bracket in brackets if names or not is_among_tickers else ():
            is_defined = bracket.code in document.definitions
            if bracket.code not in names and _is_code(linker, bracket, is_defined, is_among_tickers):
                names[bracket.code] = names.setdefault(bracket.root, bracket.name)
    for mention in mentions if names else ():
        written = _BEFORE_CODE.sub("", document.name_at(mention.start, mention.end))
        if (
            mention.name.given is None
            and written in names
            and _is_used_as_code(linker, passage, mention, written)
        ):
            mention.look_up_as(names[written])


def untagged_tickers(linker: Linker, passage: Passage, mentions: Sequence[Mention]) -> list[Mention]:
    """The uses of the document's codes that no mention covers."""
    if not (codes := passage.longer_names.by_code):
        return []
    places = np.flatnonzero(~passage.is_taken & ~passage.is_covered_by(mentions)).tolist()
    uses = (passage.mention(place, place) for place in places if passage.word_texts[place] in codes)
    return [mention for mention in uses if _is_used_as_code(linker, passage, mention, mention.text)]


def _is_used_as_code(linker: Linker, passage: Passage, mention: Mention, code: str) -> bool:
    """Without a bracket or a dollar sign, "ALL" is a word, "7203" a number and "CRM" a kind of software."""
    text = passage.document.words.plain
    before = text[max(mention.end - len(code) - 2, 0) : mention.end - len(code)].rstrip()
    if before.endswith("$") or (
        before.endswith(("(", ":")) and text.startswith((")", ";", ","), mention.end)
    ):
        return True
    # A vocabulary holds the common words and abbreviations whole.
    if len(code) < _MIN_BARE_CODE or code.isdigit() or len(linker.network.tokenizer.encode_text(code)) == 1:
        return False
    senses, name = linker.catalog.senses(fold(code)), passage.longer_names.by_code[code]
    known = senses.rows[senses.counts > 0]
    return not len(known) or bool(np.isin(known, linker.catalog.senses(fold(name)).rows).any())


def has_letters_by_chance(linker: Linker, short_form: str, long_form: str) -> bool:
    """Whether what reads like an abbreviation is none, as in "Ingrid Bergman (IBM)" and "ANNAPOLIS (AP)"."""
    n_words = len(long_form.split())
    if n_words >= len(short_form) or not (long_form.istitle() or long_form.isupper()):
        return False
    kinds = _kinds(linker, long_form)
    is_dateline = "settlement" in kinds and long_form.isupper()
    if kinds == {"person"} or is_dateline:
        return True
    may_have_affiliation = "settlement" in kinds if kinds else n_words <= _MAX_WORDS_OF_UNKNOWN_PERSON
    return may_have_affiliation and bool(_kinds(linker, short_form) & _KINDS_OF_AFFILIATIONS)


def _find_brackets(text: str, mentions: Sequence[Mention]) -> Iterator[_Bracket]:
    nearest = {}
    # Of the names before one bracket, the nearest and then the longest comes last.
    for mention in sorted(mentions, key=lambda mention: (mention.end, -mention.start)):
        found = _BRACKET.match(text, mention.end)
        if found and not mention.name.is_lowercase and mention.name.folded not in LEGAL_FORMS:
            nearest[found.end()] = mention.text, found
    for name, found in nearest.values():
        is_marked = bool(found["dollar"] or _EXCHANGE.search(found["label"] or ""))
        # A bare number is a year or an age.
        if is_marked or found["root"][0].isalpha():
            yield _Bracket(
                name, found["code"], found["root"], is_marked, bool(found["rest"] or found["noun"])
            )


def _is_code(linker: Linker, bracket: _Bracket, is_defined: bool, is_among_tickers: bool) -> bool:
    """`is_defined`: the code abbreviates some words before it, which may be more than the name."""
    kinds, letters = _kinds(linker, bracket.name), bracket.root.lower()
    # A user who lists the code knows best, and may tell two classes of shares apart.
    if kinds == {"person"} or _listed_rows(linker, bracket.code):
        return False
    if bracket.is_marked:
        return True
    is_firm, name = "company" in kinds, fold(bracket.name)
    n_shared, has_initial = _n_letters_in_order(letters, name), name.startswith(letters[0])
    code_kinds = _kinds(linker, bracket.root)
    if "country" in code_kinds or (is_defined and not (is_firm and has_initial)):
        return False
    n_uses = int(linker.catalog.senses(fold(bracket.root)).counts.sum())
    is_long, has_all_letters = len(letters) >= _MIN_LONG_CODE, n_shared == len(letters)
    resembles = (has_initial and 2 * n_shared > len(letters)) or (has_all_letters and len(letters) > 1)
    if not is_firm:
        return resembles and is_long and not n_uses and "settlement" not in kinds
    if (has_initial and has_all_letters) or (resembles and not n_uses):
        return True
    if is_among_tickers and has_initial and len(letters) < _MIN_BARE_CODE:
        return True
    if bracket.is_apart or code_kinds & _KINDS_OF_AFFILIATIONS:
        return False
    # Without counted links, as in a list alone, every code is rare.
    is_rare = n_uses < _MAX_USES_OF_RARE_CODE and linker.catalog.senses(name).counts.any()
    return bool((is_long and not n_uses) or (is_among_tickers and is_rare))


def _n_letters_in_order(letters: str, name: str) -> int:
    n_found = place = 0
    for letter in letters:
        if (found := name.find(letter, place)) >= 0:
            n_found, place = n_found + 1, found + 1
    return n_found


def _kinds(linker: Linker, name: str) -> set[str | None]:
    """Those of the entities that a capitalised name often means, with None for an unclear one."""
    catalog, senses = linker.catalog, linker.catalog.senses(fold(name))
    uses = senses.counts - senses.lowercase_counts
    usual = senses.rows[(uses > 0) & (uses >= _MIN_SHARE_OF_KIND * uses.sum())]
    rows = np.array([*usual, *_listed_rows(linker, name)[:_MAX_NAMESAKES]], np.int64)
    return {None if kind == NO_KIND else KINDS[kind] for kind in kind_numbers(catalog.kind_codes(rows))}


def _listed_rows(linker: Linker, name: str) -> list[int]:
    return linker.gazetteer.rows_named(name) if linker.gazetteer else []
