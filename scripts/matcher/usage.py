"""Makes the table of usage, from Wikipedia's links and the starter's counts."""

import re
from collections import Counter
from pathlib import Path

from scripts.matcher.entities import Known, table_rows
from scripts.matcher.texts import Corpus
from spacy_el.gazetteer.normalize import normalize
from spacy_el.gazetteer.usage import Usage, WordUsage
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.kb.names import fold, title_of, without_qualifier

# A rarer name would mostly be known from the very paragraphs that the matcher learns from.
_MIN_LINKS, _MIN_SHARE = 4, 0.1
_MIN_LINKS_OF_FAMOUS_NAME = 12
_N_WORDS, _PARAGRAPH_STEP = 40_000, 3
_N_TITLE_WORDS, _SHARE_OF_SHORTENED = 160_000, 0.8
_LONG_WORD, _SHORTENED = re.compile(r"\b[a-z]{5,}\b"), re.compile(r"(?:[a-z]{1,5}\. ?){1,3}")
_TOKEN = re.compile(r"\w+|\S")


def count_usage(corpus: Corpus, entities: dict[str, Known], kb: KnowledgeBase, tables: Path) -> Usage:
    frequency = Counter()
    for written, count in corpus.text_frequency.items():
        if written.isalpha():
            frequency[written.lower()] += count
    omitted, (before, after) = _omissions(corpus, entities), _neighbours(corpus)
    words = {}
    for word in [*sorted(frequency, key=lambda word: (-frequency[word], word))[:_N_WORDS], *',.;:()"-/']:
        forms = {word, f"{word}s", word.removesuffix("s")}
        n_written, n_linked = (
            sum(counts.get(form, 0) for form in forms)
            for counts in (corpus.text_frequency, corpus.link_frequency)
        )
        usage = WordUsage(
            lowercase=corpus.text_frequency.get(word, 0) / (frequency[word] + 1),
            linked_in_lowercase=min(n_linked / (n_written + 3), 1),
            omitted=omitted.get(word, 0),
            before_link=before.get(word, 0),
            after_link=after.get(word, 0),
        )
        words[word] = [round(100 * share) for share in usage]
    rare_words = {*_title_words(tables), *filter(_LONG_WORD.fullmatch, frequency)} - words.keys()
    return Usage(words, _usual_titles(kb) | _shortened_titles(entities), " ".join(sorted(rare_words)))


def _title_words(tables: Path) -> list[str]:
    """Those of the most viewed titles."""
    views = Counter()
    for title, count, _ in (row for path in sorted(tables.glob("titles-*")) for row in table_rows(path)):
        views.update(dict.fromkeys(_LONG_WORD.findall(fold(title)), float(count or 0)))
    return [word for word, _ in views.most_common(_N_TITLE_WORDS)]


def _shortened_titles(entities: dict[str, Known]) -> dict[str, dict[str, float]]:
    """As "Conn." is Connecticut. Each keeps its full stop, and its most linked title."""
    table = {}
    for key, entity in sorted(entities.items(), key=lambda item: (item[1].n_links, item[0])):
        for alias in filter(_SHORTENED.fullmatch, entity.redirects if entity.n_links >= _MIN_LINKS else ()):
            title = normalize(without_qualifier(title_of(key)))
            if (letters := normalize(alias).letters) != title.letters:
                table[f"{letters}."] = {" ".join(word.folded for word in title.words): _SHARE_OF_SHORTENED}
    return table


def _omissions(corpus: Corpus, entities: dict[str, Known]) -> dict[str, float]:
    """Of the entities with several names whose titles have a word, the share that also go without it."""
    names = {key: set(entity.redirects) for key, entity in entities.items() if entity.is_article}
    for anchor, counts in corpus.anchors.items():
        for key in counts.keys() & names.keys():
            names[key].add(anchor)
    n_titles, n_omitted = Counter(), Counter()
    for key, others in names.items():
        title = fold(without_qualifier(title_of(key))).split()
        forms = [fold(name).split() for name in others]
        # An alias such as "Verizon Communications" tells as much as a title does.
        for words in (
            [title, *(form for form in forms if form[: len(title)] == title != form)] if others else ()
        ):
            shortest = min(
                (len(form) for form in (title, *forms) if form == words[: len(form)]), default=len(words)
            )
            n_titles.update(words[1:])
            n_omitted.update(words[max(shortest, 1) :])
    return {word: n_omitted[word] / (count + 3) for word, count in n_titles.items()}


def _neighbours(corpus: Corpus) -> list[dict[str, float]]:
    """By word, how often a link follows it, and how often one precedes it."""
    totals, before, after = Counter(), Counter(), Counter()
    for paragraph in corpus.paragraphs[::_PARAGRAPH_STEP]:
        text = paragraph.text.lower()
        totals.update(_TOKEN.findall(text))
        for start, end, _ in paragraph.links:
            before.update(_TOKEN.findall(text, max(start - 30, 0), start)[-1:])
            after.update(_TOKEN.findall(text, end, end + 30)[:1])
    return [
        {word: min(n / (totals[word] + 20), 1) for word, n in counts.items()} for counts in (before, after)
    ]


def _usual_titles(kb: KnowledgeBase) -> dict[str, dict[str, float]]:
    """A name that shares words with its title is kept only if it is a much used one."""
    table: dict[str, dict[str, float]] = {}
    for folded, _ in kb.alias_lexicon.items():
        senses = kb.senses_of_folded(folded)
        columns = senses.rows.tolist(), senses.counts.tolist(), senses.lowercase_counts.tolist()
        for row, count, n_lowercase in zip(*columns, strict=True):
            if count >= _MIN_LINKS and (share := count / (int(senses.counts.sum()) + 1)) >= _MIN_SHARE:
                name, title = normalize(folded), normalize(kb.title(row).partition(" (")[0])
                is_famous = count - n_lowercase >= _MIN_LINKS_OF_FAMOUS_NAME and len(name.words) < 3
                if is_famous or not {word.stem for word in name.content} <= {
                    word.stem for word in title.content
                }:
                    spaced = " ".join(word.folded for word in title.words)
                    table.setdefault(name.letters, {}).setdefault(spaced, round(share, 2))
    return table
