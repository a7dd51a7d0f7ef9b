"""Finds a template's rule. Each wiki defines its own templates, so a rule holds only for its language."""

from functools import cache

from spacy_el.wikipedia.markup.conventions import LANGUAGE_PREFIXES
from spacy_el.wikipedia.markup.templates import english, french, shared
from spacy_el.wikipedia.markup.templates.arguments import (
    Arguments,
    Rule,
    first,
    link_rule,
    named,
    parse_arguments,
    unnamed,
)


def _year_first(marks: str) -> dict[str, Rule]:
    def date(arguments: Arguments) -> str:
        numbers = (arguments.get(position, "").lstrip("0") for position in (1, 2, 3))
        return "".join(n + mark * n.isdigit() for n, mark in zip(numbers, marks, strict=True))

    names = "birth_date death_date birth_date_and_age death_date_and_age start_date end_date"
    return named(f"{names} 生年月日と年齢 死亡年月日と没年齢", date)


_TITLE_THEN_LABEL = link_rule((1,), (2,))
_OWN_RULES: dict[str, dict[str, Rule]] = {
    "en": english.RULES,
    "simple": english.RULES,
    "fr": french.RULES,
    "de": {f"{code}s": first for code in LANGUAGE_PREFIXES if len(code) == 2},
    "es": named("esd", lambda arguments: first(arguments) or " ")
    | named("versalita", first)
    | named("siglo", lambda arguments: f"siglo {first(arguments)}"),
    "ja": named("仮リンク 日本語版にない記事リンク ill2", link_rule((1,), ("label",)))
    | named("読み仮名 読み仮名_ruby不使用 ruby ルビ en", first)
    | _year_first("年月日"),
    "ko": named("임시링크", link_rule((1,), ("label",))),
    "ru": named("iw нп1 нп3 нп4 нп5 не_переведено_3 не_переведено_4 не_переведено_5", _TITLE_THEN_LABEL),
    "uk": named("iw нп нп3 нп5 не_перекладено", _TITLE_THEN_LABEL),
    "zh": named("tsl translink", link_rule((3, 2), (4,)))
    | named(" ".join(["le", *(f"link-{code}" for code in LANGUAGE_PREFIXES)]), link_rule((1,), (3,)))
    | _year_first("年月日"),
}


@cache
def _rules(language: str) -> dict[str, Rule]:
    return shared.RULES | _OWN_RULES.get(language.partition("-")[0], {})


def template_name(body: str) -> str:
    return body.partition("|")[0].replace("_", " ").strip().lower().removeprefix("template:")


def render(name: str, body: str, language: str) -> str | None:
    """The wikitext that stands for `{{body}}`, or None for a template that is not part of the prose."""
    if rule := _rules(language).get(name):
        return rule(parse_arguments(body))
    if name.startswith("lang-"):
        return first(parse_arguments(body))
    if name.startswith("formatnum:"):
        return name.removeprefix("formatnum:")
    if language == "fr" and french.SHOWS_ITS_NAME(written := body.partition("|")[0].strip()):
        return " ".join([written, *unnamed(parse_arguments(body))[:1]])
    return None
