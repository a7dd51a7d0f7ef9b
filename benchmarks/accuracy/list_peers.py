"""Other ways to link to a list. Each has several variants, and the best one on the scored texts is reported.

All get the same help: abbreviations that a text defines are written out, and the most popular namesake wins.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import spacy
from spacy.matcher import PhraseMatcher
from spacy.util import filter_spans

from benchmarks.accuracy.measures import Answer, Answers
from benchmarks.sets.lists import GoldText
from spacy_el.commands.kb_sources import open_lists
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold
from spacy_el.kb.records import NIL
from spacy_el.text.abbreviations import find_definitions


def open_kb(source: Path, language: str) -> KnowledgeBase:
    """The list as the package reads it, with nothing encoded."""
    return open_lists([source], language, (), None, ())[0].kb


def written_out(gold: GoldText) -> dict[tuple[int, int], str]:
    """The text of each span, or its long form if the text defines it."""
    long_forms = {short: definition.long_form for short, definition in find_definitions(gold.text).items()}
    written = {span: gold.text[slice(*span)] for span in gold.answers}
    return {span: long_forms.get(text, text) for span, text in written.items()}


def listed_names(kb: KnowledgeBase) -> list[tuple[str, int, bool]]:
    """(name, row, whether it is the entity's main name), in the order in which ties are settled."""
    names = [(kb.title(row), row, True) for row in range(len(kb))]
    names += [(alias, row, False) for row in range(len(kb)) for alias in kb.aliases(row)]
    return sorted(names, key=lambda name: (-kb.popularity[name[1]], not name[2]))


def given_span_peers(kb: KnowledgeBase, texts: Sequence[GoldText]) -> Iterator[tuple[str, list[Answers]]]:
    names = listed_names(kb)
    for peer, variants in (("rapidfuzz", _rapidfuzz), ("gilda", _gilda)):
        if find_spec(peer) is None:
            print(f"{peer} is left out: pip install {peer}")
        else:
            yield peer, [_answer(cache(link), texts) for link in variants(kb, names)]


def _answer(link: Callable[[str], str], texts: Sequence[GoldText]) -> Answers:
    answers = []
    for gold in texts:
        keys = {
            span: link(text) or link(gold.text[slice(*span)]) or NIL
            for span, text in written_out(gold).items()
        }
        answers.append({span: Answer(key, best=key) for span, key in keys.items()})
    return answers


def _rapidfuzz(kb: KnowledgeBase, names: list[tuple[str, int, bool]]) -> Iterator[Callable[[str], str]]:
    from rapidfuzz import fuzz, process

    for prepare in (fold, lambda name: " ".join(sorted(fold(name).split()))):
        rows = {prepare(name): row for name, row, _ in reversed(names)}

        def link(text: str, prepare: Callable[[str], str] = prepare, rows: dict[str, int] = rows) -> str:
            name = prepare(text)
            return kb.key(
                rows[name if name in rows else process.extractOne(name, rows.keys(), scorer=fuzz.ratio)[0]]
            )

        yield link


def _gilda(kb: KnowledgeBase, names: list[tuple[str, int, bool]]) -> Iterator[Callable[[str], str]]:
    from gilda import Grounder, Term
    from gilda.process import normalize

    grounder = Grounder(
        [
            Term(
                normalize(name), name, "own", str(row), kb.title(row), "name" if is_main else "synonym", "own"
            )
            for name, row, is_main in names
        ]
    )

    def link(text: str, by_score: bool) -> str:
        found = [
            (by_score * one.score, kb.popularity[int(one.term.id)], one.score, one.term.id)
            for one in grounder.ground(text)
        ]
        return kb.key(int(max(found)[-1])) if found else ""

    yield from (lambda text: link(text, True), lambda text: link(text, False))


def phrase_matcher(kb: KnowledgeBase, texts: Sequence[GoldText]) -> list[Answers]:
    """With and without regard to case, to short names and stop words, and to overlaps."""
    nlp, variants = spacy.blank("en"), []
    names = listed_names(kb)
    patterns = [nlp.make_doc(name) for name, _, _ in names]
    docs = list(nlp.pipe(gold.text for gold in texts))
    for attribute, spell in (("ORTH", str), ("LOWER", str.lower)):
        matcher = PhraseMatcher(nlp.vocab, attr=attribute)
        matcher.add("name", patterns)
        rows = {spell(name): row for name, row, _ in reversed(names)}
        found = [[span for span in matcher(doc, as_spans=True) if spell(span.text) in rows] for doc in docs]
        plain = [
            [
                span
                for span in spans
                if span.text.isupper() or (len(span.text) > 3 and not all(t.is_stop for t in span))
            ]
            for spans in found
        ]
        for kept in (plain, list(map(filter_spans, plain)), list(map(filter_spans, found))):
            variants.append(
                [
                    {(one.start_char, one.end_char): Answer(kb.key(rows[spell(one.text)])) for one in spans}
                    for spans in kept
                ]
            )
    return variants
