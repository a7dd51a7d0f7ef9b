"""Gives a list the namesakes and the chance names that a large real one has."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import islice

from scripts.matcher.lists import PREFIX
from scripts.matcher.texts import Paragraph
from spacy_el.gazetteer.usage import usage_in
from spacy_el.kb.records import Entity

_WORD = re.compile(r"\b[A-Za-z][A-Za-z]{2,}\b")
_SHARE_IN_LOWERCASE, _N_COMMON_WORDS = 0.25, 4000


def namesakes(
    records: Sequence[Entity],
    models: Sequence[Entity],
    paragraphs: Sequence[Paragraph],
    is_unrelated: Callable[[str], bool],
    rng: random.Random,
    *,
    has_namesakes: bool,
    chance: float,
) -> list[Entity]:
    """Copies of `models`, named like the `records` that the paragraphs link, or like any words.

    chance: that a capitalised word is such a name
    """
    linked_keys = {PREFIX + key for paragraph in paragraphs for _, _, key in paragraph.links}
    linked = [record for record in records if record.key in linked_keys]
    words = {word for paragraph in paragraphs for word in _WORD.findall(paragraph.text)}
    words = sorted(words.union(filter(str.isalpha, islice(usage_in("en").words, _N_COMMON_WORDS))))
    share, mean = rng.choice([(0.2, 1.5), (0.6, 3), (0.7, 8)])
    if has_namesakes:
        share, mean = 0.25, 1
    names = [record.name for record in linked if rng.random() < share]
    names += [
        word[0].upper() + word[1:]
        for word in words
        if rng.random() < chance * (_SHARE_IN_LOWERCASE if word.islower() else 1) and is_unrelated(word)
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
