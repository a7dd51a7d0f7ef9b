"""Lists of many fields, each with labelled texts or labelled names: DATA/fields, `lists` and `titles`."""

import json
import lzma
import random
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.sets import lists, titles
from benchmarks.sets.lists import GoldText

_CRAFT = ("anatomy", "cells", "chemicals", "components", "processes", "sequences")
TEXT_SETS = (
    *("attack-names", "attack-techniques", "bc5cdr-chemicals", "biored-genes", "companies"),
    *(f"craft-{ontology}" for ontology in _CRAFT),
    *("skills", "software"),
    *titles.LANGUAGES,
)
NAME_SETS = (
    *("abt-buy", "affiliations", "amazon-google", "autofj", "courts"),
    *("job-titles", "jobs-de", "jobs-fr"),
)
SETS = (*TEXT_SETS, *lists.SETS, *NAME_SETS)
# These state no licence that lets a shipped model learn from them, or have no training part.
UNSHIPPED_SETS = ("skills", "job-titles", "gsc", "lgl", "nerel")
# Sets that share their texts or their list are one field, and are left out of training together.
_SHARED_FIELDS = {"attack": "attack", "craft": "craft", "job": "jobs", "jobs": "jobs", "nerel": "ru-leads"}
FIELDS = {name: _SHARED_FIELDS.get(name.partition("-")[0], name) for name in SETS}
_LANGUAGES = {"jobs-de": "de", "jobs-fr": "fr"}
MAX_TEXT_LENGTH, MAX_TOTAL_LENGTH, MAX_NAMES = 5_000, 100_000, 600


@dataclass(frozen=True)
class ListSet:
    """`source` is the file that `kb build` reads. `train` is empty if the set has no such part.

    variant: names a changed list; base: the knowledge base that it is added to
    """

    name: str
    source: Path
    texts: list[GoldText]
    train: list[GoldText]
    language: str = "en"
    variant: str = ""
    base: str | None = None

    @property
    def is_names(self) -> bool:
        return self.name in NAME_SETS


def read_set(name: str, data: Path, folder: Path, part: str = "dev") -> ListSet:
    """Writes its list into `folder`. A list of names loses a third of its rows, to measure rejection."""
    if name in lists.SETS:
        return read_own_kb_set(name, data / "own-kb", folder, part)
    folder.mkdir(parents=True, exist_ok=True)
    if name in titles.LANGUAGES:
        return read_titles_set(name, data / "languages", folder, part)
    files = data / "fields" / name
    entities = [entity | {"id": _tidy(entity["id"])} for entity in _records(files / "entities.jsonl.xz")]
    if name in NAME_SETS:
        entities = [entity for entity in entities if zlib.crc32(entity["id"].encode()) % 3]
    source = lists.write_jsonl(folder / f"{name}.jsonl", entities)
    listed = {entity["id"] for entity in entities}
    texts = _texts(files / f"{part}.jsonl.xz", listed)
    texts = texts[:MAX_NAMES] if name in NAME_SETS else list(_within_total_length(texts))
    train = _texts(path, listed) if (path := files / "train.jsonl.xz").is_file() else []
    return ListSet(name, source, texts, train, _LANGUAGES.get(name, "en"))


def read_own_kb_set(name: str, data: Path, folder: Path, part: str) -> ListSet:
    """As papers score them: the texts are whole, and an entity that the list lacks is a miss."""
    folder.mkdir(parents=True, exist_ok=True)
    train = lists.read_gold(name, data, "train") if name == "ncbi" else []
    return ListSet(name, lists.write_list(name, data, folder), lists.read_gold(name, data, part), train)


def read_titles_set(name: str, data: Path, folder: Path, part: str = "dev", seed: int = 0) -> ListSet:
    """NEREL has no texts to train on, as no shipped model may see them."""
    entities, texts, train = titles.draw_set(name, data, part, seed)
    source = lists.write_jsonl(folder / f"{name}-{seed}.jsonl", entities)
    texts = list(_within_total_length(_cut(gold, MAX_TEXT_LENGTH) for gold in texts))
    return ListSet(name, source, texts, train, titles.LANGUAGES[name])


def read_cases(path: Path, folder: Path) -> Iterator[tuple[str, ListSet]]:
    """Each case's kind, and its one text as a set. A wanted name stands for its first occurrence."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(map(json.loads, filter(bytes.strip, path.read_bytes().splitlines())), 1):
        answers = {}
        for name, key in case["wanted"].items():
            if (start := case["text"].find(name)) < 0:
                raise SystemExit(
                    f'{path}, case {number}: the text lacks "{name}". Spell it as the text does.'
                )
            answers[start, start + len(name)] = frozenset([key]) - {None}
        source = lists.write_jsonl(folder / f"case-{number}.jsonl", case["entities"])
        yield (
            case["kind"],
            ListSet(source.stem, source, [GoldText(case["text"], answers)], [], case["language"]),
        )


def draw_labels(texts: list[GoldText], n_labels: int, seed: int) -> list[GoldText]:
    """Texts in random order, up to the line or sentence that holds the last label. A null is a label too."""
    drawn = []
    for gold in random.Random(seed).sample(texts, len(texts)):
        if len(gold.answers) >= n_labels:
            ends = sorted(end for _, end in gold.answers)
            stops = [gold.text.find(stop, ends[n_labels - 1]) + 1 for stop in (". ", "\n")]
            return [*drawn, _cut(gold, min(filter(None, stops), default=len(gold.text)))]
        drawn.append(gold)
        n_labels -= len(gold.answers)
    return drawn


def _tidy(key: str) -> str:
    """Some ids hold no-break spaces, which one version refuses and another replaces."""
    return " ".join(key.split())


def _records(path: Path) -> list[dict]:
    with lzma.open(path) as lines:
        return list(map(json.loads, lines))


def _texts(path: Path, listed: set[str]) -> list[GoldText]:
    texts = []
    for record in _records(path):
        answers: dict[tuple[int, int], frozenset[str]] = defaultdict(frozenset)
        for mention in record["mentions"]:
            keys = filter(None, [mention["entity"], *mention.get("also", ())])
            answers[mention["start"], mention["end"]] |= listed.intersection(map(_tidy, keys))
        texts.append(_cut(GoldText(record["text"], dict(answers)), MAX_TEXT_LENGTH))
    return texts


def _cut(gold: GoldText, length: int) -> GoldText:
    return GoldText(
        gold.text[:length], {span: keys for span, keys in gold.answers.items() if span[1] <= length}
    )


def _within_total_length(texts: Iterable[GoldText]) -> Iterator[GoldText]:
    total = 0
    for gold in texts:
        if (total := total + len(gold.text)) > MAX_TOTAL_LENGTH:
            return
        yield gold
