"""How many of a list's entries are joined to their articles, and how many private namesakes wrongly are.

    python -m benchmarks.accuracy.joins DATA [--part dev] [--errors]

Settings are chosen on `dev`. The parts share no subject with each other, or with the model's training.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from xopen import xopen

from benchmarks.sets.restyled import Row, World
from spacy_el.catalog.join_evidence import Articles
from spacy_el.commands.joining import Joiner
from spacy_el.kb.build import build_kb
from spacy_el.readers.entity_lists import OWN_ENTITY

N_ROWS, N_NAMESAKES, SHARE_DESCRIBED = 1000, 30, 0.8


def joined(articles: Articles, rows: Sequence[Row]) -> list[tuple[Row, str]]:
    listed = build_kb(row.entry._replace(flags=OWN_ENTITY) for row in rows)
    found = {join.id: join.article for join in Joiner(None, {}, True)(articles, [listed])[1]}
    return [(row, found[row.entry.key]) for row in rows if found.get(row.entry.key)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--errors", action="store_true")
    arguments = parser.parse_args()
    world = World(arguments.data / "wikipedia-tables", arguments.part)
    draw, subjects = world.random, world.subjects
    with xopen(arguments.data / "fields/job-titles/entities.jsonl.xz", encoding="utf-8") as lines:
        jobs = [json.loads(line)["name"] for line in lines]
    with xopen(arguments.data / "fields/skills/entities.jsonl.xz", encoding="utf-8") as lines:
        tools = [f"Internal system: {json.loads(line)['name']}" for line in lines]

    def public(group: str) -> list[Row]:
        return [world.restyled(subject, SHARE_DESCRIBED) for subject in draw.sample(subjects[group], N_ROWS)]

    def namesakes(group: str, descriptions: list[str], n_rows: int) -> list[Row]:
        """Half of them have famous names."""
        drawn = [
            subject for pool in (subjects, world.famous) for subject in draw.sample(pool[group], n_rows // 2)
        ]
        return [world.namesake(subject, descriptions) for subject in drawn]

    lists = {group: public(group) for group in ("companies", "people", "places")}
    private = {
        "staff with job titles": [world.employee(jobs) for _ in range(N_ROWS)]
        + namesakes("people", jobs, 100),
        "staff, names alone": [world.employee([""]) for _ in range(N_ROWS)] + namesakes("people", [""], 100),
        "systems named after places": namesakes("places", tools, 100),
        "staff among famous people": public("people") + namesakes("people", jobs, N_NAMESAKES),
        "systems among companies": public("companies") + namesakes("companies", tools, N_NAMESAKES),
    }
    for source, articles in world.articles.items():
        print(f"{source}:")
        for name, rows in lists.items():
            found = joined(articles, rows)
            n_right = sum(row.article == article for row, article in found)
            n_present = sum(row.article in articles.kb.key_lexicon for row in rows)
            recall, precision = n_right / n_present, n_right / len(found)
            print(f"  {name}: {recall:.1%} of {n_present} joined, precision {precision:.1%}", flush=True)
            for row, article in found if arguments.errors else ():
                if row.article != article:
                    print(f"    {row.entry.name} [{row.entry.description}] is {row.article}, not {article}")
        for name, rows in private.items():
            n_wrong = sum(not row.article for row, _ in joined(articles, rows))
            print(
                f"  {name}: {n_wrong} of {sum(not row.article for row in rows)} private entries joined",
                flush=True,
            )


if __name__ == "__main__":
    main()
