"""Words to word pieces, each with a code for its word's shape and position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
from tokenizers import Tokenizer, normalizers

from spacy_el.errors import UserError
from spacy_el.kb.names import fold, split_words
from spacy_el.storage.ragged import Ragged

# A shape is one of these cases, plus the flags below.
LOWER, CAPITALISED, UPPER, DIGITS, PUNCTUATION, OTHER = range(6)
CASE_BITS = 7
CONTINUES_WORD = 8
STARTS_SENTENCE = 16
# The network sees the bits below this one. Line starts only guide the cutting of windows.
STARTS_LINE = 32

# A longer word is no name; its first pieces stand for it.
MAX_PIECES_PER_WORD = 12
_MAX_WORD_LENGTH = 100
_MAX_CACHED_WORDS, _MAX_CACHED_LENGTH = 200_000, 32
# As BERT's tokenizers name them, and as RoBERTa's and XLM's do.
_SPECIAL_NAMES = (("[PAD]", "<pad>"), ("[CLS]", "<s>"), ("[SEP]", "</s>"), ("[MASK]", "<mask>"))
_ENDS_SENTENCE, _ENDS_LINE = 1, 2
_SENTENCE_END = re.compile(r"[.!?…。！？।]+")
_LINE_END = re.compile(r"[\n\r\u2028\u2029]")


@dataclass(frozen=True)
class Pieces:
    """A text in word pieces.

    ids, shapes: (n_pieces,)
    word_offsets: (n_words + 1,) where each word's pieces start. White space and the like have none.
    """

    ids: np.ndarray
    shapes: np.ndarray
    word_offsets: np.ndarray


class PieceTokenizer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.backend = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # "[MASK]" in a user's text is text.
        tokenizer.encode_special_tokens = True
        specials = [self._special(names) for names in _SPECIAL_NAMES]
        self.pad_id, self.cls_id, self.sep_id, self.mask_id = specials
        self._special_ids = frozenset(specials)
        self.n_ids = tokenizer.get_vocab_size()
        self._cache: dict[str, tuple[list[int], int, int]] = {}
        # The architecture's `lowercase` adds this last step. An uncased BERT would drop accents too.
        steps = tokenizer.normalizer
        self._keeps_accents = isinstance(steps, normalizers.Sequence) and isinstance(
            steps[len(steps) - 1], normalizers.Lowercase
        )

    def __reduce__(self) -> tuple[type, tuple[Tokenizer]]:
        return type(self), (self.backend,)

    def encode_words(self, words: Sequence[str]) -> Pieces:
        if len(self._cache) > _MAX_CACHED_WORDS:
            self._cache = {}
        cache = self._cache
        entries = [cache.get(word) or self._remembered(word) for word in words]
        lengths = np.array([len(entry[0]) for entry in entries], dtype=np.int64)
        cases = np.array([entry[1] for entry in entries], dtype=np.uint8)
        endings = np.array([entry[2] for entry in entries], dtype=np.uint8)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        n_pieces = int(offsets[-1])
        ids = np.fromiter(chain.from_iterable(entry[0] for entry in entries), np.int32, n_pieces)

        # One place more than there are pieces, for what follows the last word.
        shapes = np.append(np.repeat(cases, lengths), np.uint8(LOWER)) | np.uint8(CONTINUES_WORD)
        shapes[offsets] &= CASE_BITS
        after_stop = offsets[1:][endings == _ENDS_SENTENCE]
        # "Panic! at the Disco" is one sentence.
        shapes[after_stop[shapes[after_stop] != LOWER]] |= STARTS_SENTENCE
        shapes[offsets[1:][endings == _ENDS_LINE]] |= STARTS_SENTENCE | STARTS_LINE
        shapes[0] |= STARTS_SENTENCE | STARTS_LINE
        return Pieces(ids, shapes[:n_pieces], offsets)

    def encode_lists(self, texts: Sequence[Sequence[str]]) -> Ragged:
        """The piece ids of each list of words."""
        pieces = self.encode_words(list(chain.from_iterable(texts)))
        return Ragged(pieces.ids, pieces.word_offsets[list(accumulate(map(len, texts), initial=0))])

    def name_words(self, name: str) -> list[str]:
        """The words of a title or a name, spelt so that they get the pieces that they have in a text."""
        return (self._keeps_accents and split_words(name.lower())) or fold(name).split()

    def encode_text(self, text: str) -> np.ndarray:
        """The piece ids of a title or a description."""
        return self.encode_words(text.split()).ids

    def piece_ids(self, word: str) -> list[int]:
        return (self._cache.get(word) or self._remembered(word))[0]

    def _remembered(self, word: str) -> tuple[list[int], int, int]:
        entry = self._describe(word)
        # Longer words would leave the cache's size in bytes without a bound.
        if len(word) <= _MAX_CACHED_LENGTH:
            self._cache[word] = entry
        return entry

    def _describe(self, word: str) -> tuple[list[int], int, int]:
        # Lone surrogates are valid in a Python string but not for the tokenizer.
        text = word[:_MAX_WORD_LENGTH].encode("utf-8", "ignore").decode().strip()
        ids = self.backend.encode(text, add_special_tokens=False).ids
        # A unigram model finds "</s>" in its vocabulary even so.
        if not self._special_ids.isdisjoint(ids):
            ids = [piece for piece in ids if piece not in self._special_ids]
        ends_sentence = "\t" in word or _SENTENCE_END.fullmatch(word)
        ending = _ENDS_LINE if _LINE_END.search(word) else _ENDS_SENTENCE if ends_sentence else 0
        return ids[:MAX_PIECES_PER_WORD], _case_of(word), ending

    def _special(self, names: Sequence[str]) -> int:
        for name in names:
            if (index := self.backend.token_to_id(name)) is not None:
                return index
        raise UserError(
            f"The encoder's tokenizer has no {' or '.join(names)} piece. Choose a BERT-style encoder."
        )


def _case_of(word: str) -> int:
    if word.islower():
        return LOWER
    if word[:1].isupper():
        return UPPER if word.isupper() and len(word) > 1 else CAPITALISED
    if word[:1].isdigit():
        return DIGITS
    return OTHER if any(character.isalnum() for character in word) else PUNCTUATION
