"""The one normaliser of a user's names and of the text that is compared with them.

It holds facts of spelling only. Whether a difference matters is for the matcher to judge.
Name indexes store the keys, so a change here is a change of their format.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple
from zlib import crc32

import regex

from spacy_el.kb.language_tags import language_code
from spacy_el.kb.names import fold
from spacy_el.kb.records import ENGLISH
from spacy_el.kb.stems import lemma, stem

# Scripts that put no space between words, and Hangul, which puts none before a particle.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Hangul}\p{Line_Break=Complex_Context}"
_OTHER_LETTERS = rf"{_UNSPACED}\p{{Greek}}µʼ"
WORD = regex.compile(
    rf"""
    (?<= [\p{{L}}\p{{N}}.] ) ['’ʼ`´] [sS] \b
    | \p{{LC}} (?: \. \p{{LC}} \b )+
    | [\p{{L}}--[{_OTHER_LETTERS}]] [[\p{{L}}\p{{M}}\xad\u200c\u200d]--[{_OTHER_LETTERS}]]*
    | \p{{N}}+ (?: (?: st | nd | rd | th ) \b )?
    | (?= [{_UNSPACED}] ) \X
    | [\p{{Greek}}µ] [\p{{Greek}}\p{{M}}]*
    | [&\p{{Sc}}]
    | (?<= [\p{{L}}\p{{N}}+] ) [+\#]
    """,
    regex.V1 | regex.VERBOSE,
)
NOT_ALPHANUMERIC = re.compile(r"[\W_]")
IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
# These join a preposition of a letter or two to its noun.
_TAKES_PREFIXES = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_MAX_LETTERS_OF_PREFIX, _MIN_LETTERS_AFTER_PREFIX = 2, 3
# Arabic and Hebrew are mostly written without their vowel marks.
_OPTIONAL_MARKS = regex.compile(r"[\p{M}&&[\p{scx=Arabic}\p{scx=Hebrew}]]|\u0640", regex.V1)
_GREEK_LETTER = re.compile("[α-ω]")

# "a" is not among them, because of "vitamin A".
FUNCTION_WORDS = frozenset({"of", "the", "an", "and", "in", "on", "to", "for", "with"})
_ENGLISH_FORMS = "inc incorporated, corp corporation, co company, ltd limited, llc, llp, lp, plc, pty, pvt"
_LEGAL_FORMS = f"{_ENGLISH_FORMS}, gmbh, ag, kg, se, sa, sarl, spa, srl, nv, bv, ab, asa, oy, oyj, kk"
LEGAL_FORMS = {word: group.split()[0] for group in _LEGAL_FORMS.split(",") for word in group.split()}
_MIXED_FORMS = frozenset(_ENGLISH_FORMS.replace(",", "").split())
_FORMS_THAT_ARE_NO_WORDS = _MIXED_FORMS - {"incorporated", "corporation", "co", "company", "limited"}
# Before a legal form, these are a qualifier.
_GENERIC_WORDS = frozenset({"holding", "holdings", "group", "companies", "cos"})
_NUMERALS = (
    "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx",
    "one two three four five six seven eight nine ten eleven twelve",
)
_DIGITS = {word: str(number) for words in _NUMERALS for number, word in enumerate(words.split(), 1)}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_DIGITS |= {word: f"{number}{word[-2:]}" for number, word in enumerate(_ORDINALS.split(), 1)}
_BRACKETS_AT_END = re.compile(r"(?<=\S) \(([^()]*)\)$")
_BRITISH = re.compile(r"[ao](?=e\w{3})|(?<=\w\wo)u(?=rs?$)")
_VERB_ENDING = re.compile(r"(?<=\w{3}[iy])z(?=[aei])")
# A last a or o stays, or "Maria" would be "Mario".
_NUMBER_ENDING = re.compile(r"(?<=\w{3})(?:uses|[eiuy]*(?<!s)s|[eiuy]+)$")
_PLURAL_OF_F = re.compile(r"(kni|wi|^li|^el|sh?el|hal|cal|wol|loa|thie|scar|hoo)ves$")
_NEUTER_ENDING = re.compile(r"(?<=\w{3})ums?$")
_DERIVING_ENDING = re.compile(r"(?<=\w{5})(?:[aeiouyst]|ic|al|ar|an|ism|ed|ing|ion)+$")
MAX_WORDS, MAX_LETTERS = 40, 40
CACHE_SIZE = 2**17
KEY_MODULUS = 2**64


class Case(IntEnum):
    NONE, LOWER, CAPITALISED, INNER_CAPITALS = range(4)


class Word(NamedTuple):
    """`stem` drops an inflection. `code` is the same for all words of one root, and 0 for a function word."""

    folded: str
    stem: str
    code: int
    case: Case


@dataclass(frozen=True, slots=True)
class NormalName:
    """`words` are without the legal form, such as "Ltd", and `content` without function words too.

    The first `n_main` of `content` come before a comma, and the first `n_own` before a qualifier.
    """

    text: str
    words: tuple[Word, ...]
    content: tuple[Word, ...]
    n_main: int
    n_own: int
    legal_form: str
    letters: str

    @property
    def key(self) -> int:
        """The same for "renal anomalies" and "anomaly, renal". As a sum, it is cheap for runs of text."""
        return key_of(self.content[: self.n_own])

    @property
    def letters_key(self) -> int:
        """The same for "BlueHarbor" and "blue harbors". As a checksum, it is cheap for runs of text."""
        last = self.words[-1]
        return crc32((self.letters[: len(self.letters) - len(last.folded)] + ending_of(last)).encode())

    @property
    def family_of_form(self) -> str:
        """Writers mix the English legal forms up. Any other tells a firm from its sisters."""
        return "inc" if self.legal_form in _MIXED_FORMS else self.legal_form

    @property
    def spaced(self) -> str:
        return " ".join([word.folded for word in self.content])


def key_of(words: Sequence[Word]) -> int:
    return sum([word.code for word in words]) % KEY_MODULUS


def ending_of(word: Word) -> str:
    """What a word adds to a key of letters as the last one."""
    return word.folded if word.stem.isdigit() else word.stem


@lru_cache(CACHE_SIZE)
def normalize(text: str, language: str = "en") -> NormalName:
    brackets = _BRACKETS_AT_END.search(text) if text.endswith(")") else None
    unqualified = text[: brackets.start()] if brackets else text
    words, legal_form = words_of(unqualified, language) or [word_of(unqualified, language)], ""
    while len(words) > 1 and (_ends_in_form(words, language) or (legal_form and words[-1].folded == "and")):
        legal_form = LEGAL_FORMS.get(words.pop().folded, legal_form)
    generic = [words.pop()] if legal_form and len(words) > 1 and words[-1].folded in _GENERIC_WORDS else []
    # A function word at either end joins nothing, and so is part of the name: "ON Semiconductor".
    # After a comma it does join: "Korea, Republic of".
    for place in (0,) if ", " in unqualified else (0, -1):
        if words[place].folded in FUNCTION_WORDS and (words[place].folded != "the" or len(words) == 1):
            words[place] = words[place]._replace(code=_hash(words[place].folded))
    content = [word for word in words if word.code] or words
    n_main = n_own = len(content)
    if ", " in unqualified:
        n_main = min(
            sum(word.code > 0 for word in words_of(unqualified.partition(", ")[0], language)) or 1, n_own
        )
    content = content + generic
    if brackets:
        content = content + [word for word in words_of(brackets[1], language) if word.code]
    letters = "".join([word.folded for word in words])
    return NormalName(text, tuple(words), tuple(content), n_main, n_own, legal_form, letters)


def is_legal_form(word: Word) -> bool:
    """In running text, where "limited" and "co-" are words, as "se" is in French."""
    return word.folded in (_FORMS_THAT_ARE_NO_WORDS if word.case == Case.LOWER else LEGAL_FORMS)


def _ends_in_form(words: Sequence[Word], language: str) -> bool:
    """An English firm's name has capitals, so there is no legal form in "Blood group AB"."""
    *_, before, last = words
    ends_term = (
        language in ENGLISH and len(words) > 2 and before.code and before.case == Case.LOWER < last.case
    )
    return last.folded in _MIXED_FORMS or (last.folded in LEGAL_FORMS and not ends_term)


def words_of(text: str, language: str = "en") -> list[Word]:
    """ "β-Lactam & TX450" has the words beta, lactam, and, tx, 450."""
    return [word_of(written, language) for written in WORD.findall(text)[:MAX_WORDS]]


@lru_cache(2 * CACHE_SIZE)
def word_of(written: str, language: str) -> Word:
    if written[1:] in ("s", "S") and not written[0].isalnum():
        return Word("s", "s", 0, Case.NONE)
    written = written[:MAX_LETTERS]
    folded = "and" if written == "&" else fold(written) or "_"
    if not folded.isascii():
        folded = _in_usual_letters(folded, language)
    if folded in _DIGITS or not folded.isalpha() and folded.isascii():
        bare = root = _DIGITS.get(folded, folded)
    elif language in ENGLISH:
        # Unlike Snowball, this tells inflection from derivation, and knows the Latin plurals of terms.
        respelt = _VERB_ENDING.sub("s", _BRITISH.sub("", _PLURAL_OF_F.sub(r"\1f", folded)))
        bare = _NUMBER_ENDING.sub("", _NEUTER_ENDING.sub("a", respelt))
        root = _DERIVING_ENDING.sub("", bare)
    else:
        # A stemmer needs the accents.
        bare = root = _in_usual_letters(stem(lemma(written, language), language), language)
    return Word(folded, bare, 0 if folded in FUNCTION_WORDS else _hash(root), _case_of(written))


def without_prefixes(folded: str) -> list[str]:
    """What it may be without a joined preposition."""
    rests = (
        [folded[cut + 1 :] for cut in range(_MAX_LETTERS_OF_PREFIX)] if _TAKES_PREFIXES.match(folded) else []
    )
    return [rest for rest in rests if len(rest) >= _MIN_LETTERS_AFTER_PREFIX]


def _in_usual_letters(folded: str, language: str) -> str:
    if _GREEK_LETTER.fullmatch(folded) and language_code(language) != "el":
        return unicodedata.name(folded).split()[-1].lower().replace("lamda", "lambda")
    return (
        _simplifier()(folded)
        if language_code(language) == "zh"
        else _OPTIONAL_MARKS.sub("", folded) or folded
    )


@cache
def _simplifier() -> Callable[[str], str]:
    """From traditional Chinese characters to simplified ones."""
    from opencc import OpenCC

    return OpenCC("t2s").convert


def _case_of(written: str) -> Case:
    if written.islower():
        return Case.LOWER
    if written[1:] != written[1:].lower():
        return Case.INNER_CAPITALS
    return Case.CAPITALISED if written[:1].isupper() else Case.NONE


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
