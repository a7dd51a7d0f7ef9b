"""What fine-tuning has counted into a knowledge base, so that nothing is counted twice.

It is kept in the knowledge base's metadata, and so goes wherever those counts go.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from spacy_el.catalog.profiles import Profiles
from spacy_el.kb.knowledge_base import KnowledgeBase
from spacy_el.storage.store import digest

_KEY = "fine_tuning"


@dataclass(frozen=True)
class History:
    """articles: each document's number among the profiles' articles, by its identity
    merged: the identities of the knowledge bases that this one contains
    """

    articles: Mapping[str, int]
    merged: frozenset[str]

    @classmethod
    def of(cls, kb: KnowledgeBase) -> Self:
        stored = kb.meta.get(_KEY, {})
        return cls(stored.get("articles", {}), frozenset([kb.identity, *stored.get("merged", ())]))

    def written_into(self, kb: KnowledgeBase) -> KnowledgeBase:
        """A knowledge base that shares the arrays of `kb`."""
        stored = {"articles": dict(self.articles), "merged": sorted(self.merged)}
        return KnowledgeBase(
            {**kb.meta, _KEY: stored, "identity": digest(kb.identity, repr(stored))}, kb.parts
        )


def with_histories(kb: KnowledgeBase, sources: Iterable[tuple[KnowledgeBase, Profiles]]) -> KnowledgeBase:
    """`kb` was merged from the sources, whose articles `carry_profiles` numbers on in this order."""
    articles, first = dict[str, int](), 0
    for source, profiles in sources:
        articles |= {identity: first + number for identity, number in History.of(source).articles.items()}
        first += profiles.n_articles
    return History(articles, frozenset()).written_into(kb) if articles else kb
