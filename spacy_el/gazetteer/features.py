"""What the matcher is told of a mention and a name. After any change here, train the matcher again."""

from collections.abc import Callable, Sequence
from math import log, log1p

from rapidfuzz.distance import Indel

from spacy_el.gazetteer.alignment import Alignment, Relation
from spacy_el.gazetteer.normalize import NormalName, Word
from spacy_el.gazetteer.usage import usual_titles

NEGATIONS = frozenset({"non", "not", "no", "without", "anti", "un", "ex", "pseudo"})


def _share(relation: Relation) -> Callable[[Alignment], float]:
    return lambda a: a.weights[relation] / a.mention_weight


def _has_number(words: Sequence[Word]) -> bool:
    """A single letter numbers things too, as in "vitamin D"."""
    return any(word.folded.isdigit() or len(word.folded) == 1 for word in words)


def _function_words(name: NormalName) -> set[str]:
    return {word.folded for word in name.words if not word.code}


def _is_reordered(a: Alignment) -> bool:
    places = [a.partners[place] for place in sorted(a.partners)]
    return places != sorted(places)


def _drops_only_after_comma(a: Alignment) -> bool:
    head = a.name.before_comma
    return bool(head and a.dropped and not set(a.dropped) & set(head.words))


def _case_share(differs: Callable[[str, str], bool]) -> Callable[[Alignment], float]:
    """The share of the paired words, each as written in the mention and in the name, that differ so."""
    return lambda a: (
        sum(differs(ours.written, theirs.written) for ours, theirs in a.pairs) / (len(a.pairs) or 1)
    )


def _sorted_letters(name: NormalName) -> str:
    return "".join(sorted(word.stem for word in name.content))


# Scaled to lie mostly within 0 and 1.
NAME_FEATURES: dict[str, Callable[[Alignment], float]] = {
    "same_text": lambda a: a.mention.text == a.name.text,
    "same_letters": lambda a: a.mention.letters == a.name.letters,
    "same_stems": lambda a: not (a.dropped or any(a.weights[Relation.ROOT :])),
    "same_key": lambda a: a.mention.key == a.name.key,
    "is_respelled": lambda a: a.is_respelled,
    "is_usual_title": lambda a: a.name.key in usual_titles(a.mention.text),
    "share_of_usual_title": lambda a: usual_titles(a.mention.text).get(a.name.key, 0.0),
    "spelling_similarity": lambda a: Indel.normalized_similarity(a.mention.letters, a.name.letters),
    "unordered_similarity": lambda a: Indel.normalized_similarity(*map(_sorted_letters, (a.mention, a.name))),
    **{f"share_{relation.name.lower()}": _share(relation) for relation in Relation},
    "share_dropped": lambda a: a.weight(a.dropped) / (a.weight(a.name.content) + 1e-6),
    "n_added": lambda a: log1p(len(a.added)),
    "n_dropped": lambda a: log1p(len(a.dropped)),
    "rarest_added": lambda a: a.rarest(a.added),
    "rarest_dropped": lambda a: a.rarest(a.dropped),
    "rarest_shared": lambda a: a.rarest([word for word, _ in a.pairs]),
    "rarest_changed": lambda a: a.rarest([word for word, other in a.pairs if word.folded != other.folded]),
    "adds_first_word": lambda a: 0 not in a.partners,
    "adds_last_word": lambda a: len(a.mention.content) - 1 not in a.partners,
    "drops_first_word": lambda a: 0 not in a.partners.values(),
    "drops_last_word": lambda a: len(a.name.content) - 1 not in a.partners.values(),
    "drops_only_after_comma": _drops_only_after_comma,
    "adds_capital": lambda a: any(not word.written.islower() for word in a.added),
    "adds_number": lambda a: _has_number(a.added),
    "drops_number": lambda a: _has_number(a.dropped),
    "differs_in_negation": lambda a: any(word.folded in NEGATIONS for word in (*a.added, *a.dropped)),
    "adds_function_word": lambda a: bool(_function_words(a.mention) - _function_words(a.name)),
    "drops_function_word": lambda a: bool(_function_words(a.name) - _function_words(a.mention)),
    "adds_punctuation": lambda a: any(
        mark in a.mention.text and mark not in a.name.text for mark in ',.;:()"'
    ),
    "is_reordered": _is_reordered,
    "name_has_comma": lambda a: a.name.before_comma is not None,
    "name_has_qualifier": lambda a: bool(a.name.qualifier),
    "adds_qualifier": lambda a: any(
        word.stem == other.stem for word in a.added for other in a.name.qualifier
    ),
    "mention_has_legal_form": lambda a: bool(a.mention.legal_form),
    "name_has_legal_form": lambda a: bool(a.name.legal_form),
    "same_legal_form": lambda a: a.mention.legal_form == a.name.legal_form != "",
    "loses_capital": _case_share(lambda ours, theirs: ours.islower() and not theirs.islower()),
    "gains_capital": _case_share(lambda ours, theirs: theirs.islower() and not ours.islower()),
    "loses_inner_capitals": _case_share(lambda ours, theirs: ours[1:].islower() > theirs[1:].islower()),
    "gains_inner_capitals": _case_share(lambda ours, theirs: ours[1:].islower() < theirs[1:].islower()),
    "loses_capital_letter": lambda a: any(
        x.written.islower() and y.written == x.written.upper() for x, y in a.pairs
    ),
    "mention_is_lowercase": lambda a: a.mention.text.islower(),
    "mention_is_uppercase": lambda a: a.mention.text.isupper(),
    "mention_is_capitalised": lambda a: not any(word.written.islower() for word in a.mention.content),
    "mention_has_no_letter": lambda a: not any(map(str.isalpha, a.mention.text)),
    "mention_words": lambda a: log(len(a.mention.content)),
    "mention_letters": lambda a: log1p(len(a.mention.letters)) / 3,
}
