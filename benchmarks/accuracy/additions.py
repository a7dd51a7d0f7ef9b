"""What each addition to a list gains or costs: descriptions, aliases, a label, and the starter beside it.

python -m benchmarks.accuracy.additions DATA --work DIR [--unseen WITHOUT] [--sets SET...]

A cell is the untrained F1 with the addition, less that without it. DIR may be that of `accuracy.fields`.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy import measures
from benchmarks.accuracy.fields_runs import ROOT, Job, Version, unseen_matchers
from benchmarks.sets.fields import FIELDS, SETS, ListSet, read_set
from benchmarks.sets.lists import write_jsonl

# Model-labelled, for the lists that hold one sort of thing and have no label of their own.
LABELS = {
    "attack-techniques": "technique",
    "bc5cdr-chemicals": "chemical",
    "biored-genes": "gene",
    "companies": "company",
    "craft-anatomy": "body part",
    "craft-cells": "cell",
    "craft-chemicals": "chemical",
    "craft-components": "cell component",
    "craft-processes": "biological process",
    "craft-sequences": "sequence feature",
    "skills": "skill",
    "software": "software",
    "ncbi": "disease",
    "abt-buy": "product",
    "affiliations": "organization",
    "amazon-google": "product",
    "courts": "court",
    "job-titles": "occupation",
}
ADDITIONS = ("description", "aliases", "label", "starter")
# Some ids are Wikipedia's titles too.
_PREFIX = "listed:"
# An ontology's file has no columns to change.
LISTS_WITH_COLUMNS = [name for name in SETS if name != "gsc"]


def rows_of(listed: ListSet) -> list[dict]:
    return list(map(json.loads, listed.source.read_bytes().splitlines()))


def changed(listed: ListSet, suffix: str, change: Callable[[dict], dict]) -> ListSet:
    name = f"{listed.name}-{suffix}"
    source = write_jsonl(listed.source.with_name(f"{name}.jsonl"), map(change, rows_of(listed)))
    return replace(listed, source=source, variant=name)


def pairs_of(listed: ListSet, additions: list[str]) -> Iterator[tuple[str, ListSet, ListSet]]:
    """Each addition, the list with it, and the list without."""
    columns = {column for row in rows_of(listed) for column, value in row.items() if value}
    for column in filter(columns.__contains__, additions):
        yield column, listed, changed(listed, f"no-{column}", lambda row, key=column: row | {key: None})
    if "label" in additions and listed.name in LABELS:
        yield "label", changed(listed, "label", lambda row: row | {"label": LABELS[listed.name]}), listed
    if "starter" in additions and listed.language == "en":
        apart = changed(listed, "starter", lambda row: row | {"id": _PREFIX + row["id"]})
        yield "starter", replace(apart, base="starter"), listed


def f1_of(version: Version, job: Job) -> float:
    """A link to the starter's entity is no link to the list."""
    links, keys = version.links(job), {row["id"] for row in rows_of(job.listed)}
    found = [
        {
            span: measures.Answer(a.entity.removeprefix(_PREFIX))
            for span, a in answers.items()
            if a.entity in keys
        }
        for answers in (links.given if job.listed.is_names else links.detected)
    ]
    return measures.f1(job.listed.texts, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds fields/, own-kb/ and languages/")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--unseen", type=Path, metavar="DIR", help="the `without` of train_matcher")
    parser.add_argument("--sets", nargs="+", choices=LISTS_WITH_COLUMNS, default=LISTS_WITH_COLUMNS)
    parser.add_argument("--additions", nargs="+", choices=ADDITIONS, default=list(ADDITIONS))
    parser.add_argument("--model", help="a pipeline in place of the shipped weights")
    options = parser.parse_args()
    matchers = unseen_matchers(options.unseen, options.sets)
    version = Version(ROOT, options.work / "present", options.model)
    print("| set | F1 |", " | ".join(options.additions), "|\n|---|--:|" + "--:|" * len(options.additions))
    for name in options.sets:
        listed = read_set(name, options.data, options.work / "lists")
        matcher = matchers.get(FIELDS[name])
        pairs = {
            addition: [Job(side, (), matcher) for side in sides]
            for addition, *sides in pairs_of(listed, options.additions)
        }
        plain = Job(listed, (), matcher)
        version.run([plain, *(job for jobs in pairs.values() for job in jobs if job.listed is not listed)])
        gains = {key: f"{f1_of(version, a) - f1_of(version, b):+.1f}" for key, (a, b) in pairs.items()}
        cells = [name, f"{f1_of(version, plain):.1f}", *(gains.get(key, "") for key in options.additions)]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
