"""Compares two names word by word. A rare word counts for more than "Inc." or "syndrome"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import compress
from operator import not_

from spacy_el.gazetteer.name_keys import FUNCTION_WORDS, root, stem, word_code
from spacy_el.text.pieces import PieceTokenizer

_SAME_STEM, _EXTENDED, _DERIVED, _SYNONYMOUS, _ABBREVIATED = 0.97, 0.95, 0.9, 0.85, 0.75
_LEAST_RATIO_OF_TYPO = 0.8
# The rarity of the vocabulary's last word, and of a number or a letter, which often tell two names apart.
_RAREST_PIECE = 0.7
_MAX_WORDS, _MAX_LETTERS = 16, 40


@dataclass(frozen=True)
class Overlap:
    """The shares of a mention's and of a name's weight that the other one has too."""

    of_mention: float
    of_name: float
    # The mention's words that the name lacks, and the name's that the mention lacks.
    added: tuple[str, ...]
    dropped: tuple[str, ...]
    has_first_word: bool


def content_words(folded: str) -> list[str]:
    words = folded.split()[:_MAX_WORDS]
    return [word[:_MAX_LETTERS] for word in words if word not in FUNCTION_WORDS] or words


@lru_cache(2**17)
def rarity(word: str, tokenizer: PieceTokenizer) -> float:
    """From about 0.2 for the commonest words to 1 for one that the encoder's vocabulary lacks.

    Such a vocabulary lists its words by frequency.
    """
    number = tokenizer.backend.token_to_id(word)
    if number is None:
        return 1.0
    return _RAREST_PIECE * (1 if len(word) == 1 or word.isdigit() else (number / tokenizer.n_ids) ** 0.5)


def overlap(
    mention: dict[str, float],
    name: dict[str, float],
    synonyms: Mapping[int, Sequence[int]],
    tokenizer: PieceTokenizer,
) -> Overlap:
    """`mention` and `name` map words to weights."""
    table = []
    for word in mention:
        alike, may_be_typo = synonyms.get(word_code(word), ()), rarity(word, tokenizer) == 1
        table.append(
            [
                _likeness(word, other, may_be_typo) or _SYNONYMOUS * (word_code(other) in alike)
                for other in name
            ]
        )
    found, used = list(map(max, table)), list(map(max, zip(*table, strict=True)))
    added, dropped = (
        tuple(compress(words, map(not_, best))) for words, best in ((mention, found), (name, used))
    )
    return Overlap(_share(found, mention), _share(used, name), added, dropped, used[0] > 0)


def _share(likeness: list[float], weights: dict[str, float]) -> float:
    return sum(map(float.__mul__, likeness, weights.values())) / sum(weights.values())


@lru_cache(2**17)
def _likeness(word: str, other: str, may_be_typo: bool) -> float:
    """A word of the vocabulary is no typing error: "Austria" is not "Australia"."""
    if word == other:
        return 1.0
    if stem(word) == stem(other):
        return _SAME_STEM
    if not (word.isalpha() and other.isalpha()):
        return 0.0
    # "Sudanese" and "Iranian" lead back to their countries.
    if len(other) >= max(4, len(word) - 3) and word.startswith(other):
        return _EXTENDED
    short, long = sorted((word, other), key=len)
    if root(word) == root(other):
        return _DERIVED
    if may_be_typo and len(short) >= max(4, len(long) - 2):
        matcher = SequenceMatcher(None, word, other)
        if matcher.quick_ratio() >= _LEAST_RATIO_OF_TYPO and matcher.ratio() >= _LEAST_RATIO_OF_TYPO:
            return matcher.ratio()
    return _ABBREVIATED if _abbreviates(short, long) else 0.0


def _abbreviates(short: str, long: str) -> bool:
    """As "corp", "ltd" and "mt" do: by a word's beginning, or by its consonants."""
    if not 2 <= len(short) <= min(5, len(long) - 3):
        return False
    letters = iter(long)
    is_skeleton = short[0] == long[0] and not set(short[1:]) & set("aeiou")
    return long.startswith(short) or (is_skeleton and all(letter in letters for letter in short))
