"""New senses of names that Wikipedia knows, with text that means them and text that means their rivals."""

import random
from dataclasses import replace

from scripts.matcher.corruption import one_sentence
from scripts.matcher.lists import ListDrawer, Style
from scripts.matcher.texts import Paragraph
from spacy_el.kb.records import Entity


def draw_senses(
    lists: ListDrawer, n_names: int, rng: random.Random
) -> tuple[list[str], list[Entity], list[Paragraph]]:
    """The keys of the senses, their records, and a paragraph for each and for one of its rivals."""
    corpus, entities = lists.corpus, lists.entities
    ambiguous = [name for name, senses in corpus.anchors.items() if len(senses) > 1 and name[0].isupper()]
    style = replace(Style.draw("companies", rng), description_share=1, redirect_share=0, anchor_share=0)
    keys, records, paragraphs = [], [], []
    for name in rng.sample(ambiguous, len(ambiguous)):
        senses = [key for key in corpus.anchors[name] if key in entities and entities[key].description]
        # One entity under an old title and a new one is no pair of rivals.
        if len({entities[key].kind for key in senses}) < 2:
            continue
        added = rng.choice(senses)
        rivals = [key for key in senses if entities[key].kind != entities[added].kind]
        (rival,) = rng.choices(rivals, [corpus.anchors[name][key] for key in rivals])
        uses = [_a_use(lists, name, key, rng) for key in (added, rival)]
        if all(uses) and added not in keys:
            (record,) = lists.records([added], style, rng)
            keys.append(added)
            records.append(record._replace(aliases=(name,)))
            paragraphs += uses
        if len(keys) == n_names:
            break
    return keys, records, paragraphs


def _a_use(lists: ListDrawer, name: str, key: str, rng: random.Random) -> Paragraph | None:
    uses = [
        (paragraph, link)
        for paragraph in map(lists.corpus.paragraphs.__getitem__, lists.entities[key].paragraphs[:100])
        for link in paragraph.links
        if link[2] == key and paragraph.text[link[0] : link[1]] == name
    ]
    if not uses:
        return None
    paragraph, link = rng.choice(uses)
    return one_sentence(paragraph, link) if rng.random() < 0.7 else paragraph
