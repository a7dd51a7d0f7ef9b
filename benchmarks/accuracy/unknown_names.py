"""How well `el_entities` groups unknown names, on marked mentions whose entities are hidden from the linker.

Pairs of mentions of one text count. "other words" are the pairs whose names differ, beyond case and accents.
"""

import argparse
from collections import Counter
from itertools import combinations
from pathlib import Path

from benchmarks.sets.news import read_set
from spacy_el.commands.linked_mentions import link_given_spans
from spacy_el.commands.loading import load_pipeline
from spacy_el.kb.names import fold
from spacy_el.kb.records import NIL
from spacy_el.pipeline.entity_records import entity_records


def hidden_mentions(nlp, linker, texts):
    """For each text, its mentions that have an entity, each with that entity."""
    marked = [[mention for mention in text.mentions if mention.entity not in ("", NIL)] for text in texts]
    spans = [[(mention.start, mention.end) for mention in mentions] for mentions in marked]
    linked = link_given_spans(nlp, linker, [text.text for text in texts], spans)
    return [(found, [mention.entity for mention in gold]) for found, gold in zip(linked, marked, strict=True)]


def scores(documents):
    counts = {"equal names, all pairs": Counter(), "groups, all pairs": Counter(), "other words": Counter()}
    for mentions, entities in documents:
        records = entity_records(mentions, "en")
        group_at = {start: index for index, record in enumerate(records) for start, _ in record["spans"]}
        for (first, first_id), (second, second_id) in combinations(zip(mentions, entities, strict=True), 2):
            is_equal, is_right = fold(first.text) == fold(second.text), first_id == second_id
            is_grouped = group_at[first.start] == group_at[second.start]
            counts["equal names, all pairs"][is_equal, is_right] += 1
            counts["groups, all pairs"][is_grouped, is_right] += 1
            counts["other words"][is_grouped, is_right] += not is_equal
    for name, count in counts.items():
        n_right = count[True, True]
        precision, recall = (
            n_right / max(n_right + count[miss], 1) for miss in ((True, False), (False, True))
        )
        yield f"{name:<24} precision {100 * precision:5.1f}  recall {100 * recall:5.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+")
    arguments = parser.parse_args()
    nlp, linker = load_pipeline(None)
    # A restriction needs an entity, so it gets one that no text names.
    linker.add_entity("qqqq")
    linker.restrict_to(["qqqq"])
    for name in arguments.sets:
        print(name, *scores(hidden_mentions(nlp, linker, read_set(arguments.data, name))), sep="\n  ")


if __name__ == "__main__":
    main()
