"""Russian and French texts, each with a list that is drawn from the titles of that language's Wikipedia.

Editors link a name once, and leave out the subject and much that is well known. So of the leads only those
sentences are kept in which every name has a link. A name is what has a capital, so no system chooses them.
"""

import json
import lzma
import random
import re
import zlib
from collections.abc import Iterable, Iterator, Set
from itertools import islice, pairwise
from pathlib import Path

from benchmarks.sets.lists import GoldText

LANGUAGES = {"fr-leads": "fr", "ru-leads": "ru", "nerel": "ru"}
N_DISTRACTORS, N_TRAINING_TEXTS = 2_000, 1_200
_WORD = re.compile(r"\w+")
_SENTENCE_BREAK = re.compile(r"(?<=\w{4}[.!?]) |(?<=[)»][.!?]) |\n")
_QUALIFIED = re.compile(r"(.+?)(?: \((.+)\))?")
_SURNAME_FIRST = re.compile(r"^([А-ЯЁ][^,(]*), ([А-ЯЁ][^,(]*?)(?=$| \()")


def draw_set(
    name: str, data: Path, part: str, seed: int = 0
) -> tuple[list[dict[str, str]], list[GoldText], list[GoldText]]:
    """The list, the texts of that part, and those to train on. Another seed draws others, and their list."""
    language, draws = LANGUAGES[name], random.Random(seed)
    with lzma.open(data / f"{language}-titles.tsv.xz", "rt", encoding="utf-8", newline="\n") as lines:
        titles = [_turned(line.split("\t")[0]) for line in islice(lines, 1, None)]
    texts, train = _read(data / f"{name}-{part}.jsonl.xz"), []
    if name != "nerel":
        train = _read(data / f"{name}-train.jsonl.xz")
        draws.shuffle(train)
        words = {word for gold in train for word in _WORD.findall(gold.text)}
        named = _linked(_names_only(gold) for gold in (*texts, *train))
        texts = list(_fully_linked(texts, words, named))
        train = list(islice(_fully_linked(train, words, named), N_TRAINING_TEXTS))
    wanted = _linked([*texts, *train]).intersection(titles)
    # A title's first capital says nothing, but one with a second is seldom a common noun.
    distractors = [title for title in titles if _has_capital(title[1:])]
    wanted.update(draws.sample(distractors, min(N_DISTRACTORS, len(distractors))))
    listed = {title for title in wanted if zlib.crc32(title.encode()) % 3}
    entities = [_entity(title) for title in sorted(listed)]
    return entities, [_within(listed, gold) for gold in texts], [_within(listed, gold) for gold in train]


def _read(path: Path) -> list[GoldText]:
    texts = []
    for record in map(json.loads, lzma.decompress(path.read_bytes()).splitlines()):
        answers = {
            (mention["start"], mention["end"]): frozenset([_turned(mention["entity"])])
            for mention in record["mentions"]
        }
        texts.append(GoldText(record["text"], answers))
    return texts


def _turned(title: str) -> str:
    """ "Обама, Барак" becomes one title with its redirect "Барак Обама"."""
    return _SURNAME_FIRST.sub(r"\2 \1", " ".join(title.replace("_", " ").split()))


def _has_capital(text: str) -> bool:
    return text != text.lower()


def _linked(texts: Iterable[GoldText]) -> set[str]:
    return {key for gold in texts for keys in gold.answers.values() for key in keys}


def _names_only(gold: GoldText) -> GoldText:
    answers = {span: keys for span, keys in gold.answers.items() if _has_capital(gold.text[slice(*span)])}
    return GoldText(gold.text, answers)


def _sentences(gold: GoldText) -> Iterator[GoldText]:
    """Each keeps the space that follows it."""
    breaks = (found.end() for found in _SENTENCE_BREAK.finditer(gold.text))
    cuts = [cut for cut in breaks if not any(start < cut < end for start, end in gold.answers)]
    for left, right in pairwise([0, *cuts, len(gold.text)]):
        inside = {span: keys for span, keys in gold.answers.items() if left <= span[0] < right}
        yield GoldText(gold.text[left:right], _moved(inside, -left))


def _moved(answers: dict[tuple[int, int], frozenset[str]], by: int) -> dict[tuple[int, int], frozenset[str]]:
    return {(start + by, end + by): keys for (start, end), keys in answers.items()}


def _fully_linked(texts: Iterable[GoldText], words: Set[str], named: Set[str]) -> Iterator[GoldText]:
    """Each text without its sentences that have an unlinked name, if a link is left."""
    for gold in texts:
        text, answers = "", {}
        for sentence in _sentences(gold):
            if _links_every_name(sentence, words, named):
                answers |= _moved(_names_only(sentence).answers, len(text))
                text += sentence.text
        if answers:
            yield GoldText(text.rstrip(), answers)


def _links_every_name(sentence: GoldText, words: Set[str], named: Set[str]) -> bool:
    """A word in lower case that links to something `named` ("français", to France) is too moot to score."""
    names = _names_only(sentence).answers
    for number, word in enumerate(_WORD.finditer(sentence.text)):
        is_common_opening = number == 0 and word[0].lower() in words
        is_linked = any(start <= word.start() < end for start, end in names)
        if _has_capital(word[0]) and not (is_common_opening or is_linked):
            return False
    return all(span in names or keys.isdisjoint(named) for span, keys in sentence.answers.items())


def _entity(title: str) -> dict[str, str]:
    name, qualifier = _QUALIFIED.fullmatch(title).groups("")
    return {"id": title, "name": name, "description": qualifier}


def _within(listed: Set[str], gold: GoldText) -> GoldText:
    """Redirects stand among the titles, so one that is spelt as the span is right too: "США" for the USA.

    That does not hold for a part of the linked title, as "Washington" is of "George Washington".
    """
    answers = {}
    for span, keys in gold.answers.items():
        written = gold.text[slice(*span)]
        twins = set() if any(written in key for key in keys) else {written}
        answers[span] = frozenset(listed & (keys | twins))
    return GoldText(gold.text, answers)
