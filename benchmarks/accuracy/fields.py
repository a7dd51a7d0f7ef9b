"""Linking to lists of many fields: the last release, simple peers and the present code, side by side.

python -m benchmarks.accuracy.fields DATA --work DIR [--sets SET...] [--matcher [FIELD=]FILE...]

Each set is scored untrained, and after `fine-tune` on random draws of 100 labels from its training part.
A cell holds the best candidate on given spans, and F1: end to end for texts, and of the matches for names.
The first run takes long. DIR keeps each result as it comes, until something that it depends on changes.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import fields_peers, list_peers, measures
from benchmarks.accuracy.fields_runs import ROOT, Job, Version, export_commit, fingerprint, unseen_matchers
from benchmarks.sets.fields import (
    FIELDS,
    NAME_SETS,
    SETS,
    TEXT_SETS,
    ListSet,
    draw_labels,
    read_cases,
    read_set,
)
from benchmarks.sets.lists import SETS as OWN_KB_SETS
from benchmarks.sets.titles import LANGUAGES
from spacy_el.kb import names
from spacy_el.kb.records import NIL
from spacy_el.text import abbreviations

RELEASE = "3c6af58"
SYSTEMS = ("release", "peers", "present")
N_LABELS = 100
_GROUPS = {
    "texts": [name for name in TEXT_SETS if name not in LANGUAGES],
    "own-kb": OWN_KB_SETS,
    "names": NAME_SETS,
    "languages": LANGUAGES,
}
_PEERS_CODE = [Path(module.__file__) for module in (fields_peers, list_peers, measures, names, abbreviations)]


@dataclass(frozen=True)
class Figures:
    """`confident` says of each link with a high score whether it is right. Only sets of names have it."""

    best: float
    f1: float
    confident: Sequence[bool] = ()


def figures_of(version: Version, job: Job) -> Figures | None:
    if (links := version.links(job)) is None:
        return None
    texts, is_names = job.listed.texts, job.listed.is_names
    found = links.given if is_names else links.detected
    confident = measures.confident_links(texts, found) if is_names else ()
    return Figures(measures.best_candidate(texts, links.given), measures.f1(texts, found), confident)


def figures_of_peers(listed: ListSet, options: argparse.Namespace) -> dict[str, Figures]:
    gold = [
        (text.text, [[*span, *sorted(keys)] for span, keys in text.answers.items()]) for text in listed.texts
    ]
    path = options.work / "peers" / f"{listed.name}-{fingerprint(listed.source, gold, *_PEERS_CODE)}.json"
    if not (path.is_file() or options.cached):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(fields_peers.peer_figures(listed)))
    stored = json.loads(path.read_text()) if path.is_file() else {}
    return {peer: Figures(*pair) for peer, pair in stored.items()}


def mean_of(figures: Sequence[Figures]) -> Figures:
    """The links with a high score are pooled."""
    confident = [is_right for of_set in figures for is_right in of_set.confident]
    return Figures(fmean(f.best for f in figures), fmean(f.f1 for f in figures), confident)


def cell(figures: Figures | None) -> str:
    if figures is None:
        return ""
    share = (
        f" ({100 * fmean(figures.confident):.0f}% of {len(figures.confident)})" if figures.confident else ""
    )
    return f"{figures.best:.1f} / {figures.f1:.1f}{share}"


def print_table(title: str, rows: dict[str, dict[str, Figures]], columns: Sequence[str]) -> None:
    """A mean is over the sets that have every column, so that its cells compare."""
    columns = [column for column in columns if any(column in row for row in rows.values())]
    if not columns:
        return
    print(f"\n| {title}: best / F1 (right among links of 0.9 or more) |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for group, members in _GROUPS.items():
        shown = {name: rows[name] for name in members if rows.get(name)}
        if whole := [row for row in shown.values() if row.keys() >= set(columns)]:
            means = {column: mean_of([row[column] for row in whole]) for column in columns}
            shown[f"**mean of {len(whole)}: {group}**"] = means
        for name, row in shown.items():
            print("|", " | ".join([name, *(cell(row.get(column)) for column in columns)]), "|", flush=True)


def job_of(system: str, listed: ListSet, options: argparse.Namespace, draw: int | None = None) -> Job:
    labels = () if draw is None else draw_labels(listed.train, N_LABELS, draw)
    matcher = options.matcher.get(FIELDS.get(listed.name), options.matcher.get(""))
    return Job(listed, labels, matcher if system == "present" else None)


def score(
    versions: dict[str, Version],
    sets: Sequence[ListSet],
    options: argparse.Namespace,
    draw: int | None = None,
) -> dict[str, dict[str, Figures]]:
    """By set and system."""
    rows: dict[str, dict[str, Figures]] = {listed.name: {} for listed in sets}
    for system, version in versions.items():
        jobs = [job_of(system, listed, options, draw) for listed in sets]
        if not options.cached:
            version.run(jobs)
        for job in jobs:
            if figures := figures_of(version, job):
                rows[job.listed.name][system] = figures
    return rows


def report_sets(versions: dict[str, Version], options: argparse.Namespace) -> None:
    sets = [read_set(name, options.data, options.work / "lists", options.part) for name in options.sets]
    untrained = score(versions, sets, options)
    for listed in sets if "peers" in options.systems else ():
        untrained[listed.name] |= figures_of_peers(listed, options)
    print_table("untrained", untrained, ["release", "simple peers", "best peers", "present"])

    trainable = [listed for listed in sets if listed.train]
    draws = [score(versions, trainable, options, draw) for draw in range(options.draws)]
    tuned: dict[str, dict[str, Figures]] = {listed.name: {} for listed in trainable}
    for name, row in tuned.items():
        for system in versions:
            ran = {number: draw[name][system] for number, draw in enumerate(draws, 1) if system in draw[name]}
            row |= {f"{system}, draw {number}": figures for number, figures in ran.items()}
            if ran:
                row[f"{system}, untrained"] = untrained[name][system]
                row[f"{system}, mean"] = mean_of(list(ran.values()))
    stages = ["untrained", *(f"draw {number + 1}" for number in range(options.draws)), "mean"]
    columns = [f"{system}, {stage}" for system in versions for stage in stages]
    print_table(f"after {N_LABELS} labels", tuned, columns)


def passes(case: ListSet, found: measures.Answers) -> bool:
    """A wanted id must be linked on a span that overlaps its name. Where none is wanted, no link may."""
    for (start, end), keys in case.texts[0].answers.items():
        linked = {link.entity for (left, right), link in found[0].items() if left < end and start < right}
        if not (keys & linked if keys else linked <= {NIL}):
            return False
    return True


def report_cases(versions: dict[str, Version], options: argparse.Namespace) -> None:
    kinds, cases = zip(*read_cases(options.cases, options.work / "lists"), strict=True)
    columns = {}
    for system, version in versions.items():
        version.run(jobs := [job_of(system, case, options) for case in cases])
        columns[system] = [passes(job.listed, version.links(job).detected) for job in jobs]
    print("| case | language |", " | ".join(columns), "|\n|---|---|" + "---|" * len(columns))
    for kind, case, *results in zip(kinds, cases, *columns.values(), strict=True):
        print("|", " | ".join([kind, case.language, *("pass" if ok else "FAIL" for ok in results)]), "|")
    print("| passed | |", " | ".join(f"{sum(ok)} of {len(ok)}" for ok in columns.values()), "|")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds fields/ and own-kb/")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, metavar="SET", help=" ".join(SETS))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--draws", type=int, default=3, help="of labels; 0 scores only the untrained")
    parser.add_argument("--part", choices=("dev", "test"), default="dev")
    parser.add_argument("--release", default=RELEASE, metavar="COMMIT")
    parser.add_argument("--model", help="a pipeline in place of the shipped weights")
    parser.add_argument("--unseen", type=Path, metavar="DIR", help="the `without` of train_matcher")
    parser.add_argument(
        "--matcher",
        nargs="+",
        default=(),
        metavar="[FIELD=]FILE",
        help="for the present code. A field is a set, or all sets of craft, attack or jobs",
    )
    parser.add_argument("--cached", action="store_true", help="print the sets that have run, and run none")
    parser.add_argument(
        "--cases",
        type=Path,
        metavar="FILE",
        help="score these instead: JSONL of kind, language, entities, text and wanted (ids or null, by name)",
    )
    options = parser.parse_args()
    pairs = (argument.rpartition("=") for argument in options.matcher)
    options.matcher = {field: Path(file) for field, _, file in pairs}
    options.matcher |= unseen_matchers(options.unseen, options.sets)
    for field, file in options.matcher.items():
        if field and field not in FIELDS.values():
            parser.error(f"{field} is no field. Give one of: {' '.join(dict.fromkeys(FIELDS.values()))}")
        if not file.is_file():
            parser.error(f"The matcher {file} is no file.")
    return options


def main() -> None:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    versions = {}
    if "release" in options.systems:
        root = export_commit(options.release, options.work)
        versions["release"] = Version(root, options.work / "release", options.model)
    if "present" in options.systems:
        versions["present"] = Version(ROOT, options.work / "present", options.model)
    (report_cases if options.cases else report_sets)(versions, options)


if __name__ == "__main__":
    main()
