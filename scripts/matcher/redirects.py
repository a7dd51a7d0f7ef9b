"""Follows the redirects that the sample lacks, or a paraphrase would seem to link to another entity."""

from collections import Counter

from scripts.matcher.entities import Known
from scripts.matcher.texts import Corpus


def follow_redirects(corpus: Corpus, entities: dict[str, Known]) -> None:
    """Changes both in place. A key without page views is taken for the old redirect of its spelling."""
    titles = {
        alias: key for key, entity in entities.items() if entity.is_article for alias in entity.redirects
    }
    targets = {
        key: target
        for key, entity in entities.items()
        if not entity.views and (target := titles.get(key.replace("_", " ").lower(), key)) != key
    }
    targets = {key: target for key, target in targets.items() if target not in targets}
    for key, target in targets.items():
        old, new = entities.pop(key), entities[target]
        new.n_links, new.n_lowercase_links = (
            new.n_links + old.n_links,
            new.n_lowercase_links + old.n_lowercase_links,
        )
        new.anchors, new.paragraphs = new.anchors + old.anchors, new.paragraphs + old.paragraphs
    for anchor, counts in corpus.anchors.items():
        if not targets.keys().isdisjoint(counts):
            corpus.anchors[anchor] = Counter(targets.get(key, key) for key in counts.elements())
    for names in {id(one.in_article): one.in_article or {} for one in corpus.paragraphs}.values():
        names.update({name: targets[key] for name, key in names.items() if key in targets})
    for paragraph in corpus.paragraphs:
        paragraph.links[:] = [(start, end, targets.get(key, key)) for start, end, key in paragraph.links]
