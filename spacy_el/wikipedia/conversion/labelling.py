"""Which spans of an article are mentions to detect, and which tokens are known not to be."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spacy_el.kb.names import title_of
from spacy_el.readers.annotated import DEFAULT_LABEL, AnnotatedSpan
from spacy_el.wikipedia.conversion import words
from spacy_el.wikipedia.conversion.targets import LinkTargets
from spacy_el.wikipedia.conversion.tokens import ArticleTokeniser, Tokens
from spacy_el.wikipedia.dump.articles import Article
from spacy_el.wikipedia.markup.chunks import chunk_spans


class TokenSpan(NamedTuple):
    start: int
    end: int
    entity: str
    label: str = DEFAULT_LABEL


@dataclass
class Labelled:
    """An article's spans, in order. No span crosses the edge of a chunk."""

    tokens: Tokens
    # (n_chunks, 2): each chunk's first token, and the one after its last.
    chunks: np.ndarray
    mentions: list[TokenSpan]
    # Links that are not mentions to detect.
    links: list[TokenSpan]
    # (n_tokens,): outside the mentions, where a name may be.
    unknown: np.ndarray
    # For each name that means one entity here: the offset from which it does, and the entity.
    names: dict[str, tuple[int, str]]
    # The mentions that are not links.
    unlinked: set[TokenSpan]


class Labeller:
    def __init__(self, tokeniser: ArticleTokeniser, targets: LinkTargets) -> None:
        self.tokeniser = tokeniser
        self.targets = targets
        self._judged: dict[tuple[str, str], tuple[str, bool, bool, int, int]] = {}

    def entity(self, anchor: str, target: str) -> str:
        return self._judge(anchor, target)[0]

    def _judge(self, anchor: str, target: str) -> tuple[str, bool, bool, int, int]:
        """The entity, whether it is a common noun, whether the anchor is a name, and the span to label."""
        if (judged := self._judged.get((anchor, target))) is None:
            entity, is_common = self.targets.resolve(target)
            judged = entity, is_common, False, 0, len(anchor)
            if not is_common and not anchor.islower():
                start, end = words.name_within(anchor, title_of(target))
                if self.tokeniser.classes.is_name(anchor[start:end]):
                    judged = entity, False, True, start, end
            self._judged[anchor, target] = judged
        return judged

    def __call__(self, article: Article) -> Labelled:
        text = article.text
        judged = [self._judge(text[start:end], target) for start, end, target in article.links]
        cuts = [
            link[0] + offset
            for link, found in zip(article.links, judged, strict=True)
            for offset in found[3:]
        ]
        spans = chunk_spans(text, article.links)
        tokens = self.tokeniser(text, spans, cuts)
        chunks = tokens.starts.searchsorted(spans)
        flags = self.tokeniser.flags(tokens.types)
        is_initial = _sentence_starts(flags)
        may_be_name = self._possible_names(tokens.types, flags, is_initial)

        mentions, links = [], []
        taken = np.zeros(len(flags), bool)
        edges = iter(tokens.starts.searchsorted(cuts).tolist())
        for (entity, is_common, is_name, _, _), start, end in zip(judged, edges, edges, strict=True):
            taken[start:end] = True
            if is_name and (end - start > 1 or may_be_name[start]):
                mentions.append(TokenSpan(start, end, entity))
                may_be_name[start:end] = False
            else:
                links.append(TokenSpan(start, end, entity))
                if is_common and is_initial[start]:
                    may_be_name[start] = False

        names = self._names(article, tokens, mentions)
        later = list(_later_mentions(text, tokens, flags, may_be_name & ~taken, taken, names, chunks))
        for start, end, _, _ in later:
            may_be_name[start:end] = False
        unknown = _joined(may_be_name, flags & words.MAY_BIND > 0)
        return Labelled(tokens, chunks, sorted(mentions + later), links, unknown, names, set(later))

    def _possible_names(self, types: np.ndarray, flags: np.ndarray, is_initial: np.ndarray) -> np.ndarray:
        possible = flags & words.NAME_LIKE > 0
        # A capital at the start of a sentence says nothing, but the rest of the article may.
        first = np.flatnonzero(possible & is_initial & ~_shifted(possible, -1))
        seen_inside = set(types[~is_initial].tolist())
        lower_types = self.tokeniser.lower_types(types[first]).tolist()
        for index, written, lower in zip(first.tolist(), types[first].tolist(), lower_types, strict=True):
            if lower in seen_inside and written not in seen_inside:
                possible[index] = False
        possible &= ~(is_initial & (flags & words.STOP_WORD > 0))
        alone = ~_shifted(possible, 1) & ~_shifted(possible, -1)
        return possible & ~(alone & (flags & words.CALENDAR > 0))

    def _names(
        self, article: Article, tokens: Tokens, mentions: list[TokenSpan]
    ) -> dict[str, tuple[int, str]]:
        text = article.text
        subject, is_common = self.targets.resolve(article.key)
        is_name = self.tokeniser.classes.is_name
        # Under a title like "Politics of Peru", what is in bold need not be the subject.
        has_name = not is_common and any(map(is_name, article.names[:1]))
        uses = [
            (name, 0, subject)
            for name in (article.names if has_name else [])
            if is_name(name) and (name.lower() == name or text.count(name.lower()) < text.count(name))
        ]
        for start, end, entity, _ in mentions:
            offset = tokens.starts.item(start)
            uses.append((text[offset : tokens.ends.item(end - 1)], offset, entity))
        names: dict[str, tuple[int, str]] = {}
        for name, offset, entity in uses:
            for form in {name, name.removeprefix("The ")}:
                # A name linked to two entities means neither, unless it is the article's whole title.
                if names.setdefault(form, (offset, entity))[1] != entity and name != title_of(article.key):
                    names[form] = (offset, "")
        return {name: known for name, known in names.items() if known[1] and len(name) > 1}


def _shifted(mask: np.ndarray, steps: int) -> np.ndarray:
    """For each token, the value of the one `steps` before it."""
    padding = np.zeros(abs(steps), bool)
    return (
        np.concatenate([padding, mask])[: len(mask)]
        if steps > 0
        else np.concatenate([mask, padding])[-steps:]
    )


def _sentence_starts(flags: np.ndarray) -> np.ndarray:
    after_end = _shifted(flags & words.ENDS_SENTENCE > 0, 1)
    after_end[0] = True
    return after_end | _shifted(after_end & (flags & words.OPENS > 0), 1)


def _joined(names: np.ndarray, binds: np.ndarray) -> np.ndarray:
    """`names`, and one or two binding words between them, as in "Bank of the West"."""
    first = binds & _shifted(names, 1)
    first_of_two = first & _shifted(binds, -1) & _shifted(names, -2)
    return names | (first & _shifted(names, -1)) | first_of_two | _shifted(first_of_two, 1)


def _later_mentions(
    text: str,
    tokens: Tokens,
    flags: np.ndarray,
    free: np.ndarray,
    taken: np.ndarray,
    names: dict[str, tuple[int, str]],
    chunks: np.ndarray,
) -> Iterator[TokenSpan]:
    """Known names that stand alone: "Alaska" is not found in "University of Alaska"."""
    # For the first two characters of a name, the lengths to try, longest first.
    lengths: dict[str, dict[int, None]] = defaultdict(dict)
    for name in sorted(names, key=len, reverse=True):
        lengths[name[:2]][len(name)] = None
    runs = _joined(free, flags & words.BINDS > 0)
    continues = (runs | (flags & words.SHORT_NUMBER > 0)) & _shifted(runs, 1)
    continues = np.append(continues, False)
    firsts = np.flatnonzero(runs & ~_shifted(runs, 1))
    limits = chunks[chunks[:, 0].searchsorted(firsts, "right") - 1, 1]
    previous_end = 0
    for start, offset, limit in zip(
        firsts.tolist(), tokens.starts[firsts].tolist(), limits.tolist(), strict=True
    ):
        for length in lengths.get(text[offset : offset + 2], ()):
            known = names.get(name := text[offset : offset + length])
            if known and known[0] <= offset and start >= previous_end:
                end = int(tokens.ends.searchsorted(offset + len(name))) + 1
                is_whole = end <= limit and tokens.ends[end - 1] == offset + len(name) and not continues[end]
                if is_whole and not taken[start:end].any():
                    yield TokenSpan(start, end, known[1])
                    previous_end = end
                    break


def add_recognised(labelled: Labelled, text: str, found: dict[int, Sequence[AnnotatedSpan]]) -> None:
    """Let a recogniser decide the mentions of some chunks. Its offsets count from the start of the chunk."""
    tokens = labelled.tokens
    is_recognised = np.zeros(len(tokens.types), bool)
    for number in found:
        is_recognised[slice(*labelled.chunks[number])] = True
    displaced = [span for span in labelled.mentions + labelled.links if is_recognised[span.start]]
    linked = {span[:2]: span for span in displaced if span not in labelled.unlinked}
    mentions = [span for span in labelled.mentions if not is_recognised[span.start]]
    for number, names in found.items():
        first, limit = labelled.chunks[number].tolist()
        chunk_start, previous_end = tokens.starts.item(first), first
        for name in names:
            start = int(tokens.ends.searchsorted(chunk_start + name.start, "right"))
            end = int(tokens.starts.searchsorted(chunk_start + name.end))
            if not previous_end <= start < end <= limit:
                continue
            since, entity = labelled.names.get(text[tokens.starts[start] : tokens.ends[end - 1]], (0, ""))
            if link := linked.pop((start, end), None):
                mentions.append(link._replace(label=name.label))
            else:
                mentions.append(
                    TokenSpan(start, end, entity if since <= tokens.starts[start] else "", name.label)
                )
                labelled.unlinked.add(mentions[-1])
            previous_end = end
    labelled.mentions = sorted(mentions)
    labelled.links = sorted(
        [*(span for span in labelled.links if not is_recognised[span.start]), *linked.values()]
    )
    labelled.unknown &= ~is_recognised


def guessed_starts(labelled: Labelled) -> dict[int, list[int]]:
    """By chunk, and counted from its start: the first tokens of the mentions with an entity but no link."""
    found: dict[int, list[int]] = defaultdict(list)
    firsts = labelled.chunks[:, 0].tolist()
    for span in labelled.mentions:
        if span.entity and span in labelled.unlinked:
            chunk = bisect_right(firsts, span.start) - 1
            found[chunk].append(span.start - firsts[chunk])
    return found
