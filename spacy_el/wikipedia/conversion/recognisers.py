"""Name recognisers that label the mentions nobody linked, and the choice of chunks for them."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import spacy

from spacy_el.convert.tokenizing import make_docs
from spacy_el.errors import UserError
from spacy_el.readers.annotated import AnnotatedSpan
from spacy_el.wikipedia.conversion.conversion_settings import HUGGING_FACE_PREFIX
from spacy_el.wikipedia.conversion.words import name_within
from spacy_el.wikipedia.markup.conventions import word_set

# The names in each text, in order.
Recogniser = Callable[[Sequence[str]], Iterable[list[AnnotatedSpan]]]

_NOT_NAMES = word_set("CARDINAL DATE DURATION MONEY NUMBER ORDINAL PERCENT QUANTITY TIME")
_RUN_LENGTH = 2
_MIN_PROSE_LINE = 120


def choose_chunks(
    keys: Sequence[str], chunks: Sequence[Sequence[str]], share: float
) -> list[tuple[int, int]]:
    """(article, chunk) numbers: every article's first two chunks before any later ones, and lists last."""
    ranked = sorted(
        (len(text) < _MIN_PROSE_LINE * (text.count("\n") + 1), chunk // _RUN_LENGTH, rank, article, chunk)
        for article, rank in enumerate(zlib.crc32(key.encode()) for key in keys)
        for chunk, text in enumerate(chunks[article])
    )
    return sorted(entry[-2:] for entry in ranked[: round(share * len(ranked))])


@lru_cache(maxsize=1)
def load_recogniser(name: str, gpu_id: int = -1) -> Recogniser:
    if name.startswith(HUGGING_FACE_PREFIX):
        from spacy_el.wikipedia.conversion.token_classifier import TokenClassifier

        recognise: Recogniser = TokenClassifier(name.removeprefix(HUGGING_FACE_PREFIX), gpu_id)
    else:
        recognise = _spacy_recogniser(name)
    return lambda texts: [_names(text, found) for text, found in zip(texts, recognise(texts), strict=True)]


def _spacy_recogniser(name: str) -> Recogniser:
    try:
        nlp = spacy.load(name)
    except OSError:
        raise UserError(
            f"--ner {name} is neither an installed spaCy pipeline nor a pipeline's folder. Install it with "
            f"`python -m spacy download {name}`, or name a Hugging Face model as hf:MODEL."
        ) from None
    if not any("doc.ents" in nlp.get_pipe_meta(pipe).assigns for pipe in nlp.pipe_names):
        raise UserError(
            f"--ner {name} has no component that sets doc.ents. Give a pipeline with a recogniser."
        )
    # The trained recogniser reads none of these, but rules may.
    if not {"entity_ruler", "span_ruler"} & set(nlp.pipe_factories.values()):
        for pipe in {"tagger", "morphologizer", "parser", "attribute_ruler", "lemmatizer"} & set(
            nlp.pipe_names
        ):
            nlp.disable_pipe(pipe)

    def recognise(texts: Sequence[str]) -> list[list[AnnotatedSpan]]:
        # The zone frees the strings of each shard, or the vocabulary would grow with the dump.
        with nlp.memory_zone():
            return [
                [AnnotatedSpan(ent.start_char, ent.end_char, label=ent.label_) for ent in doc.ents]
                for doc in nlp.pipe(make_docs(nlp, texts), batch_size=32)
            ]

    return recognise


def _names(text: str, found: Iterable[AnnotatedSpan]) -> list[AnnotatedSpan]:
    names = []
    for mention in found:
        if mention.label.upper() in _NOT_NAMES:
            continue
        # A name does not run on into the next list item.
        written = text[mention.start : mention.end].partition("\n")[0]
        start, end = name_within(written)
        if start < end:
            names.append(mention._replace(start=mention.start + start, end=mention.start + end))
    return names
