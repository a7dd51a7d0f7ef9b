"""How well does `spacy-el match` join a column of names to a list, beside rapidfuzz and trigram TF-IDF?

    python -m benchmarks.accuracy.matching DATA [--sets firms courts ...] [--errors N]

Each peer gets the one threshold that is best for its mean, and names in lower case without legal forms.
Its answers are kept in --work.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rapidfuzz import fuzz, process, utils

from benchmarks.accuracy.fields_peers import Trigrams
from benchmarks.sets.fields import NAME_SETS, read_set
from benchmarks.sets.firms import LEGAL_FORM, Names, firm_sets
from spacy_el import match_names
from spacy_el.readers.matched_tables import MATCH_THRESHOLD

OURS, THRESHOLDS = "spacy-el", np.arange(101) / 100

# Each name's best id, and its score from 0 to 1.
Best = Sequence[Sequence]


def name_set(name: str, data: Path, work: Path) -> Names:
    listed = read_set(name, data, work)
    records = list(map(json.loads, listed.source.read_bytes().splitlines()))
    labelled = [
        (gold.text[slice(*span)], keys) for gold in listed.texts for span, keys in gold.answers.items()
    ]
    return Names(records, *map(list, zip(*labelled, strict=True)), listed.language)


def our_best(names: Names) -> Best:
    matches = match_names(names.names, names.records, threshold=0, language=names.language)
    return [(match["match_id"], match["match_score"] or 0) for match in matches]


def peers_best(names: Names) -> dict[str, Best]:
    def plain(name: str) -> str:
        return utils.default_process(LEGAL_FORM.sub("", name))

    keys = {
        plain(name): record["id"]
        for record in reversed(names.records)
        for name in (*record.get("aliases", ()), record["name"])
    }
    listed, ids, queries = list(keys), list(keys.values()), list(map(plain, names.names))
    scores = {
        f"rapidfuzz {scorer.__name__}": (
            row / 100 for row in process.cdist(queries, listed, scorer=scorer, dtype=np.uint8)
        )
        for scorer in (fuzz.ratio, fuzz.token_sort_ratio)
    }
    scores["trigram TF-IDF"] = map(Trigrams(listed).cosines, queries)
    return {peer: [(ids[row.argmax()], float(row.max())) for row in rows] for peer, rows in scores.items()}


def figures(names: Names, best: Best) -> np.ndarray:
    """(n_thresholds, 3) precision, recall and F1."""
    is_right = np.array([key in keys for (key, _), keys in zip(best, names.answers, strict=True)])
    is_made = np.array([score if key else -1 for key, score in best]) >= THRESHOLDS[:, None]
    n_right, n_made, n_listed = (is_made & is_right).sum(1), is_made.sum(1), sum(map(bool, names.answers))
    return 100 * np.stack(
        [n_right / n_made.clip(1), n_right / n_listed, 2 * n_right / (n_made + n_listed)], 1
    )


def report(sets: dict[str, Names], work: Path, n_errors: int) -> None:
    found: dict[str, list[np.ndarray]] = {}
    for title, names in sets.items():
        if not (kept := work / f"peers on {title}.json").is_file():
            kept.write_text(json.dumps(peers_best(names)))
        answers = {OURS: our_best(names), **json.loads(kept.read_text())}
        for system, best in answers.items():
            found.setdefault(system, []).append(figures(names, best))
        errors = [
            f"{name} | {key} {score:.2f} | {', '.join(keys)}"
            for name, (key, score), keys in zip(names.names, answers[OURS], names.answers, strict=True)
            if (key not in keys if score >= MATCH_THRESHOLD else keys)
        ]
        print(*errors[:n_errors], sep="\n", end="\n" * bool(n_errors))
    print(
        f"\n| precision, recall, F1 | threshold | {' | '.join(sets)} | mean |\n"
        + "|---" * (len(sets) + 3)
        + "|"
    )
    for system, of_sets in found.items():
        table = np.stack([*of_sets, np.mean(of_sets, axis=0)], axis=1)
        steps = {int(table[:, -1, 2].argmax())}
        for step in sorted(
            steps | {round(100 * MATCH_THRESHOLD) + step for step in (-10, 0, 10)}
            if system == OURS
            else steps
        ):
            cells = " | ".join("{:.1f} {:.1f} {:.1f}".format(*cell) for cell in table[step])
            print(f"| {system} | {THRESHOLDS[step]:.2f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/matching"))
    parser.add_argument("--sets", nargs="+", default=["firms", *NAME_SETS], choices=["firms", *NAME_SETS])
    parser.add_argument("--errors", type=int, default=0, help="Print so many mistakes of each set.")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    if "firms" in options.sets:
        report(dict(firm_sets(options.data)), options.work, options.errors)
    if sets := {name: name_set(name, options.data, options.work) for name in options.sets if name != "firms"}:
        report(sets, options.work, options.errors)


if __name__ == "__main__":
    main()
