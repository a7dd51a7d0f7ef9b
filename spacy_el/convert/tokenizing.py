"""Tokenises any text in linear time, and keeps its characters in their places.

spaCy's rules take quadratic time on a long run of punctuation, and Sudachi refuses a long Japanese text.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice

from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from spacy.util import get_lang_class, get_words_and_spaces

from spacy_el.errors import UserError
from spacy_el.kb.language_tags import language_code
from spacy_el.kb.records import ANY_LANGUAGE
from spacy_el.workers import batches_by_size

# Runs a piece of the work, and gives its result.
TakeTurn = Callable[[Callable[[], list[Doc]]], list[Doc]]

# The rules see no more characters than this between two spaces.
MAX_RUN = 100
_TURN_CHARACTERS = 1_000
_LONG_RUN = re.compile(rf"((?<!\S)\S{{{MAX_RUN + 1},}} ?)")
_STRETCH = re.compile(rf".{{1,{_TURN_CHARACTERS}}}\S*\s*", re.S)
_TURN = f".{{1,{_TURN_CHARACTERS}}}"
# For other tokenizers: up to the last end of a sentence, or else the last edge of a word.
_SENTENCES = re.compile(rf"{_TURN}(?:\Z|(?<=[\n。！？]))|{_TURN}\b|{_TURN}", re.S)
_MARKS = r"!-/:-@\[-`{-~\xa1-\xbf\u2010-\u205e\u3001-\u3011"
# An address, a mark with its repeats, or what lies between marks.
_WORD = re.compile(rf"(?:https?://|www\.).+|([{_MARKS}])\1*|[^{_MARKS}]+")
# What finds the words of a language without spaces, by the name of its extra.
_SEGMENTERS = {"ja": ("sudachipy", "sudachidict_core"), "th": ("pythainlp",)}
# They have spaces, and spaCy's tokenizers for them need programs that few have.
_CUT_AT_SPACES = ("ko", "vi")


def language_class(tag: str) -> type[Language]:
    """spaCy's language, or its multi-language one where it has none."""
    code = language_code(tag)
    if not all(map(find_spec, _SEGMENTERS.get(code, ()))):
        raise UserError(
            f'The language "{code}" has no spaces between its words, and the library that finds them is '
            f'missing. Run: pip install "spacy-el[{code}]"'
        )
    try:
        return get_lang_class(code if code and code not in _CUT_AT_SPACES else ANY_LANGUAGE)
    except ImportError:
        return get_lang_class(ANY_LANGUAGE)


def make_docs(nlp: Language, texts: Sequence[str], take_turn: TakeTurn = operator.call) -> list[Doc]:
    """Tokenise as `nlp.make_doc` does, except that a run of over MAX_RUN characters is cut at its marks."""
    cut = _stretches if isinstance(nlp.tokenizer, Tokenizer) else _SENTENCES.findall
    stretches = [cut(text) or [""] for text in texts]
    turns = batches_by_size(chain.from_iterable(stretches), len, _TURN_CHARACTERS)
    docs = (doc for turn in turns for doc in take_turn(partial(_tokenize, nlp, turn)))
    return [_joined(list(islice(docs, len(of_text)))) for of_text in stretches]


def _stretches(text: str) -> list[str]:
    """Each long run stands alone. The rest is cut after white space, which changes no token."""
    stretches: list[str] = []
    for index, part in enumerate(_LONG_RUN.split(text)):
        stretches += [part] if index % 2 else _STRETCH.findall(part)
    return stretches


def _tokenize(nlp: Language, stretches: Sequence[str]) -> list[Doc]:
    if not isinstance(nlp.tokenizer, Tokenizer):
        return [_with_spaces_of(text, nlp.tokenizer(text)) for text in stretches]
    return [_cut_at_marks(nlp, text) if _LONG_RUN.match(text) else nlp.make_doc(text) for text in stretches]


def _with_spaces_of(text: str, doc: Doc) -> Doc:
    """spaCy's Korean tokenizer makes one space of any white space, which would shift the offsets."""
    if doc.text == text:
        return doc
    return Doc(doc.vocab, *get_words_and_spaces([token.text for token in doc], text))


def words_of_run(run: str) -> list[str]:
    """The tokens of a run without white space that is too long for spaCy's rules."""
    return [found[0] for found in _WORD.finditer(run)]


def _cut_at_marks(nlp: Language, run: str) -> Doc:
    words = words_of_run(run.removesuffix(" "))
    return Doc(nlp.vocab, words, [False] * (len(words) - 1) + [run.endswith(" ")])


def _joined(docs: list[Doc]) -> Doc:
    if len(docs) == 1:
        return docs[0]
    # With all attributes, each part would start a sentence.
    doc = Doc.from_docs(docs, ensure_whitespace=False, attrs=["NORM", "TAG", "POS", "MORPH", "LEMMA"])
    doc[0].is_sent_start = True
    return doc
