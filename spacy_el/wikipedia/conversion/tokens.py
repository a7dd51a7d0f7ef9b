"""spaCy's tokens for a whole article, as arrays."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from spacy.language import Language, create_tokenizer
from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from spacy_el.convert.tokenizing import MAX_RUN, language_class, words_of_run
from spacy_el.wikipedia.conversion.words import WordClasses

_SPACE, _NEWLINE = 0, 1
# Most new words. Outside its special cases, the English tokeniser splits them at just these groups.
_SIMPLE_ENGLISH_WORD = re.compile(r'([("]?)([A-Z]?[a-z]{2,})([,.;:)"]?)').fullmatch


@dataclass(frozen=True)
class Tokens:
    """All arrays are (n_tokens,). `types` index the tokeniser's `texts`; offsets count characters."""

    types: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def _is_rule_based(language: type[Language]) -> bool:
    return language.default_config["nlp"]["tokenizer"]["@tokenizers"] == "spacy.Tokenizer.v1"


class ArticleTokeniser:
    """spaCy's rules look no further than white space, so each distinct word is tokenised only once.

    Its own cache stops filling at the first special case in a text, which makes it several times slower.
    """

    def __init__(self, language: str) -> None:
        found = language_class(language)
        self.language = str(found.lang)
        self.classes = WordClasses(found.Defaults.stop_words)
        if _is_rule_based(found):
            # A bare vocabulary computes no lexical attributes, which would double the cost.
            bare: Any = SimpleNamespace(Defaults=found.Defaults, vocab=Vocab())
            self._tokenizer = create_tokenizer()(bare)
        else:
            self._tokenizer = found().tokenizer
        self._special_cases = set(found.Defaults.tokenizer_exceptions)
        self.texts: list[str] = []
        self._type_of_text: dict[str, int] = {}
        self._lengths, self._flags, self._lower_types = array("i"), array("H"), array("i")
        # The packed types of a word's tokens, followed by _SPACE.
        self._words: dict[str, bytes] = {}
        self._type(" ")
        self._type("\n")

    def __len__(self) -> int:
        return len(self._words) + len(self.texts)

    def flags(self, types: np.ndarray) -> np.ndarray:
        return np.frombuffer(self._flags, np.uint16)[types]

    def lower_types(self, types: np.ndarray) -> np.ndarray:
        return np.frombuffer(self._lower_types, np.int32)[types]

    def __call__(self, text: str, chunks: Sequence[tuple[int, int]], cuts: Sequence[int]) -> Tokens:
        """`text` has no white space but single spaces and line breaks. No token crosses one of `cuts`."""
        is_rule_based = isinstance(self._tokenizer, Tokenizer)
        tokens = self._by_word(text) if is_rule_based else self._by_chunk(text, chunks)
        offsets = np.array([*cuts, *(offset for chunk in chunks for offset in chunk)], np.int64)
        owners = tokens.starts.searchsorted(offsets, "right") - 1
        inner = np.unique(offsets[(tokens.starts[owners] < offsets) & (offsets < tokens.ends[owners])])
        if not len(inner):
            return tokens
        places = tokens.starts.searchsorted(inner)
        starts, ends = np.insert(tokens.starts, places, inner), np.insert(tokens.ends, places - 1, inner)
        types = np.insert(tokens.types, places, 0)
        after = starts.searchsorted(inner)
        for index in {*after.tolist(), *(after - 1).tolist()}:
            types[index] = self._type(text[starts[index] : ends[index]])
        return Tokens(types, starts, ends)

    def _by_word(self, text: str) -> Tokens:
        lines = [line.split(" ") for line in text.split("\n")]
        self._learn(list(set().union(*lines).difference(self._words)))
        packed_of, newline = self._words.__getitem__, array("i", [_NEWLINE]).tobytes()
        packed = newline.join([b"".join(map(packed_of, words))[: -len(newline)] for words in lines])
        types = np.frombuffer(packed, np.int32)
        lengths = np.frombuffer(self._lengths, np.int32)[types]
        ends, kept = lengths.cumsum(), types != _SPACE
        return Tokens(types[kept], (ends - lengths)[kept], ends[kept])

    def _learn(self, words: list[str]) -> None:
        for run in (word for word in words if len(word) > MAX_RUN):
            self._words[run] = array("i", [*map(self._type, words_of_run(run)), _SPACE]).tobytes()
        words = [word for word in words if len(word) <= MAX_RUN]
        if self.language == "en":
            words = [word for word in words if not self._learn_if_simple(word)]
        # The line breaks keep spaCy from matching a special case across two words.
        joined = "\n".join(words) + "\n"
        starts = self._tokenizer(joined).to_array("IDX").tolist()
        types, remaining = array("i"), iter(words)
        for start, end in pairwise([*starts, len(joined)] if words else []):
            if joined[start] == "\n":
                types.append(_SPACE)
                self._words[next(remaining)] = types.tobytes()
                del types[:]
            else:
                types.append(self._type(joined[start:end]))

    def _learn_if_simple(self, word: str) -> bool:
        if not (simple := _SIMPLE_ENGLISH_WORD(word)):
            return False
        before, letters, after = parts = simple.groups()
        if not self._special_cases.isdisjoint((word, letters, before + letters, letters + after)):
            return False
        self._words[word] = array("i", [*map(self._type, filter(None, parts)), _SPACE]).tobytes()
        return True

    def _by_chunk(self, text: str, chunks: Sequence[tuple[int, int]]) -> Tokens:
        rows = []
        for start, end in chunks:
            # Some of these tokenisers change white space, so their offsets cannot be trusted.
            for token in self._tokenizer(text[start:end]):
                found = text.find(word := token.text.strip(), start, end)
                if word and found >= 0:
                    rows += self._rest(text, start, found)
                    rows.append((self._type(word), found, start := found + len(word)))
            rows += self._rest(text, start, end)
        return Tokens(*np.array(rows, np.int64).T)

    def _rest(self, text: str, start: int, end: int) -> list[tuple[int, int, int]]:
        return [(self._type(text[at]), at, at + 1) for at in range(start, end) if text[at] != " "]

    def _type(self, text: str) -> int:
        if (index := self._type_of_text.get(text)) is None:
            lower_type = self._type(text.lower()) if text.istitle() and text.lower() != text else -1
            index = self._type_of_text[text] = len(self.texts)
            self.texts.append(text)
            self._lengths.append(len(text))
            self._flags.append(self.classes.flags(text))
            self._lower_types.append(lower_type)
        return index
