"""A template's arguments, and the parts that rules are made of."""

import re
from collections.abc import Callable, Mapping

from spacy_el.wikipedia.markup.conventions import word_set
from spacy_el.wikipedia.markup.wiki import MAX_TITLE_LENGTH

Arguments = Mapping[int | str, str]
# Gives the wikitext that stands for a template.
Rule = Callable[[Arguments], str]

_ARGUMENT = re.compile(r"\|((?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*+)")
_NAMED = re.compile(r"\s*+([\w -]++)=")


def parse_arguments(body: str) -> Arguments:
    arguments: dict[int | str, str] = {}
    position = 0
    for text in _ARGUMENT.findall(body):
        if "=" in text and (found := _NAMED.match(text)):
            key = found[1].strip()
            arguments[int(key) if key.isdecimal() and len(key) < 4 else key] = text[found.end() :].strip()
        else:
            position += 1
            arguments[position] = text.strip()
    return arguments


def named(names: str, rule: Rule | str) -> dict[str, Rule]:
    """One rule, or one fixed text, under each of the names."""
    return dict.fromkeys(word_set(names), rule if callable(rule) else lambda _: rule)


def given(arguments: Arguments, *keys: int | str) -> str:
    """The first of these arguments that is not empty."""
    return next(filter(None, map(arguments.get, keys)), "")


def first(arguments: Arguments) -> str:
    return arguments.get(1, "")


def last(arguments: Arguments) -> str:
    return arguments.get(max((key for key in arguments if isinstance(key, int)), default=1), "")


def unnamed(arguments: Arguments) -> list[str]:
    return [text for key, text in arguments.items() if isinstance(key, int) and text]


def link(title: str, label: str = "") -> str:
    label = label or title
    # The title often repeats the label, which nested templates could double without end.
    is_usable = "[" not in label + title and 0 < len(title) <= MAX_TITLE_LENGTH
    return f"[[{title}|{label}]]" if is_usable else label


def link_rule(titles: tuple[int | str, ...], labels: tuple[int | str, ...]) -> Rule:
    """For a link to an article that only another language has yet. Each tuple holds the keys to try."""
    return lambda arguments: link(given(arguments, *titles), given(arguments, *labels))
