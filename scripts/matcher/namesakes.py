"""Gives a list the namesakes and the chance names that a large real one has."""

import random
import re
from collections.abc import Callable, Sequence

from scripts.matcher.lists import PREFIX
from scripts.matcher.texts import Paragraph
from spacy_el.kb.records import Entity

_WORD = re.compile(r"\b[A-Za-z][A-Za-z]{2,}\b")


def namesakes(
    records: Sequence[Entity],
    models: Sequence[Entity],
    paragraphs: Sequence[Paragraph],
    is_unrelated: Callable[[str], bool],
    rng: random.Random,
    *,
    has_namesakes: bool,
) -> list[Entity]:
    """Copies of `models`, named like the `records` that the paragraphs link, or like their other words."""
    linked_keys = {PREFIX + key for paragraph in paragraphs for _, _, key in paragraph.links}
    linked = [record for record in records if record.key in linked_keys]
    words = sorted({word for paragraph in paragraphs for word in _WORD.findall(paragraph.text)})
    share, mean = rng.choice([(0.2, 1.5), (0.6, 3), (0.7, 8)])
    if has_namesakes:
        share, mean = 0.25, 1
    names = [record.name for record in linked if rng.random() < share]
    names += [
        word[0].upper() + word[1:]
        for word in words
        if rng.random() < share * (0.04 if word.islower() else 0.4) and is_unrelated(word)
    ]
    found = []
    for name in names:
        for _ in range(1 + int(rng.expovariate(1 / mean))):
            model = rng.choice(models)
            changes = (
                {"name": name} if rng.random() < (0.1 if has_namesakes else 0.7) else {"aliases": (name,)}
            )
            # A copy of an entity with its own name could not be told from it.
            if model.name != name:
                copy = model._replace(
                    key=f"{PREFIX}(namesake {len(found)})", name=f"{model.name}ia", aliases=()
                )
                found.append(copy._replace(**changes))
    return found
