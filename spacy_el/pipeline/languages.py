"""Chooses the shipped weights that suit a language, and copes with a pipeline for another one."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from spacy.language import Language

from spacy_el.catalog.profiles import Profiles
from spacy_el.convert.tokenizing import language_class, make_docs
from spacy_el.errors import UserError
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.language_tags import language_code
from spacy_el.kb.records import ANY_LANGUAGE
from spacy_el.linking.linker import Linker
from spacy_el.pipeline.weights import MULTILINGUAL, STARTER, shipped_for
from spacy_el.storage.folders import recover_folder
from spacy_el.storage.store import META_FILE, read_meta
from spacy_el.text.passages import Document


def language_of(kb: Path | str | None) -> str | None:
    """That of a stored knowledge base. None if there is none there, which loading it will explain."""
    with suppress(UserError):
        if kb:
            folder = recover_folder(Path(kb))
            return read_meta(folder / META_FILE, KnowledgeBase.kind, KnowledgeBase.version)["language"]
    return None


def default_weights(language: str, kb: Path | str | None = None) -> str:
    """A knowledge base from `kb build` keeps the weights whose word pieces it was indexed with."""
    with suppress(UserError):
        if kb:
            profiles = Profiles.open(recover_folder(Path(kb)) / "profiles")
            if shipped := shipped_for(profiles.meta.get("tokenizer")):
                return shipped
    codes = {language_code(language), language_code(language_of(kb) or language)}
    return STARTER if codes == {"en"} else MULTILINGUAL


def warn_if_unsuited(linker: Linker, language: str) -> None:
    """`language` is the pipeline's."""
    learned, of_kb = linker.network.language, linker.catalog.kb.site.language
    if learned == ANY_LANGUAGE:
        if _is_foreign(linker, language):
            warnings.warn(
                f'The pipeline is for "{language}", but its knowledge base is in "{of_kb}", so names may be '
                f'missed. For texts in "{of_kb}", use a pipeline for that language. For texts in '
                f'"{language}", build the knowledge base again with `--language {language}`.',
                stacklevel=1,
            )
        return
    if language_code(of_kb) != language_code(learned):
        what = f'the knowledge base is in "{of_kb}"'
    elif language_code(language) not in (language_code(learned), ANY_LANGUAGE):
        what = f'the pipeline is for "{language}"'
    else:
        return
    warnings.warn(
        f'The linker\'s weights were pretrained on "{learned}", but {what}, and they will link it badly. Use '
        f'the weights "{MULTILINGUAL}": build the knowledge base again with `spacy-el kb build SOURCE... '
        f"--model {MULTILINGUAL} --language CODE`, and link to it without naming other weights.",
        stacklevel=1,
    )


def with_words_of_kb(document: Document, linker: Linker, language: str) -> Document:
    """Cut the tokens where the knowledge base's language does too: English leaves "d'Airbus" whole."""
    if document.word_vectors is not None or not _is_foreign(linker, language):
        return document
    (doc,) = make_docs(_blank(linker.language), [document.text])
    starts, ends = document.word_starts, document.word_ends
    cuts = np.array([token.idx for token in doc], np.int64)
    cuts = cuts[starts.searchsorted(cuts) > ends.searchsorted(cuts, side="right")]
    return replace(document, word_starts=np.union1d(starts, cuts), word_ends=np.union1d(ends, cuts))


def _is_foreign(linker: Linker, language: str) -> bool:
    """Whether the entities are in a language that spaCy knows, and for which the pipeline is not made."""
    if language_code(language) == language_code(linker.language) or not len(linker.catalog.kb):
        return False
    # spaCy's multi-language tokenizer is much like its English one.
    suited = language_class(linker.language).lang
    return suited != ANY_LANGUAGE and (language, suited) != (ANY_LANGUAGE, "en")


@cache
def _blank(language: str) -> Language:
    return language_class(language)()
