"""Says which entity a span means. Wikipedia links a name only once, so most of this is inferred."""

from collections import Counter
from collections.abc import Sequence

from scripts.matcher.entities import Known
from scripts.matcher.texts import Corpus, Paragraph
from spacy_el.gazetteer.normalize import normalize
from spacy_el.kb.names import fold

# A word that is linked in this share of its articles is taken for a term half of the time.
_LINK_PROBABILITY_MIDPOINT = 0.04


class Labeller:
    def __init__(self, corpus: Corpus, entities: dict[str, Known]) -> None:
        self.corpus, self.entities = corpus, entities

    def label(
        self, paragraph: Paragraph, start: int, end: int, text: str, keys: Sequence[str]
    ) -> list[float] | None:
        """The probability of each key, or None if nothing tells. `text` is what the span stands for."""
        touched = [link for link in paragraph.links if link[0] < end and start < link[1]]
        if linked := [key for first, last, key in touched if (first, last) == (start, end)]:
            target = self.entities.get(linked[0]) if paragraph.in_article is not None else None
            is_doubtful = target is not None and not target.is_article and linked[0] not in keys
            return None if is_doubtful else [float(key in linked) for key in keys]
        if paragraph.in_article is None:
            # Labelled data marks a term with all its modifiers, which says nothing against the term itself.
            is_head = any(first < start and end == last for first, last, _ in touched)
            return None if is_head and text.islower() else [0.0] * len(keys)
        if any(first < start or end < last for first, last, _ in touched):
            return [0.0] * len(keys)
        opens_sentence = paragraph.text[:start].rstrip(' "(')[-1:] in ("", ".", "\n", "!", "?", ":")
        if not text.islower() and _is_inside_a_name(paragraph.text, start, end):
            return [0.0] * len(keys)
        is_common = text.islower() or (opens_sentence and text[1:].islower() and self._is_word(text))
        forms = [text.lower()] if is_common else [text]
        forms += [forms[0].removesuffix("s"), forms[0] + "s"] * is_common
        senses = sum((self.corpus.anchors.get(form, Counter()) for form in dict.fromkeys(forms)), Counter())
        for form in forms:
            if (linked := paragraph.in_article.get(fold(form))) and (
                not is_common or self._is_concept(linked)
            ):
                return [float(key == linked) for key in keys]
        share = self._share_as_term(forms[0]) if is_common else 1.0
        if senses and (not is_common or senses.total() > 2):
            return [share * senses[key] / (senses.total() + 0.3) for key in keys]
        return self._unheard_of(paragraph, text, keys, is_common, share)

    def _unheard_of(
        self, paragraph: Paragraph, text: str, keys: Sequence[str], is_common: bool, share: float
    ) -> list[float] | None:
        """For a string that is hardly ever an anchor."""
        if not is_common:
            in_article = set(paragraph.in_article.values())
            return None if in_article.intersection(keys) else [0.0] * len(keys)
        concepts = [key for key in keys if self._is_concept(key)]
        if not concepts:
            return [0.0] * len(keys)
        stems = [word.stem for word in normalize(text).words]
        for key in concepts:
            names = (key.replace("_", " "), *self.entities[key].redirects)
            if any(stems == [word.stem for word in normalize(name).words] for name in names):
                return [share * (one == key) for one in keys]
        may_be_term = len(stems) > 1 and share == 1 and set(text).isdisjoint(",.;:()")
        return None if may_be_term else [0.0] * len(keys)

    def _share_as_term(self, phrase: str) -> float:
        probability = self.corpus.link_probability(phrase)
        return 1.0 if probability is None else 1 - 1 / (1 + (probability / _LINK_PROBABILITY_MIDPOINT) ** 2)

    def _is_word(self, text: str) -> bool:
        """Whether a capitalised string is as often written in lower case."""
        frequency, anchors = self.corpus.text_frequency, self.corpus.anchors
        first = text.split()[0]
        return (
            frequency.get(first.lower(), 0) >= frequency.get(first, 0) / 2 > 0
            or text.lower() in anchors
            and text not in anchors
        )

    def _is_concept(self, key: str) -> bool:
        return key in self.entities and self.entities[key].is_concept


def _is_inside_a_name(text: str, start: int, end: int) -> bool:
    """Whether a capitalised word follows, as "Hilton" follows "Paris"."""
    return text[end : end + 1] == " " and text[end + 1 : end + 2].isupper() and text[start].isupper()
