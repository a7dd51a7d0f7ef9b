"""Templates of English Wikipedia whose words are English, or whose names mean other things elsewhere."""

from functools import partial

from spacy_el.wikipedia.markup.conventions import LANGUAGE_PREFIXES, word_set
from spacy_el.wikipedia.markup.templates.arguments import Arguments, Rule, first, link, named
from spacy_el.wikipedia.markup.templates.shared import japanese_term, quantity

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def _date(arguments: Arguments) -> str:
    year, month, day = (arguments.get(position, "").lstrip("0") for position in (1, 2, 3))
    if month in map(str, range(1, 13)):
        month = MONTHS[int(month) - 1]
    return " ".join(filter(None, (day, month, year)))


def _as_of(arguments: Arguments) -> str:
    return arguments.get("alt") or f"{'as' if arguments.get('lc') else 'As'} of {_date(arguments)}"


def _ship(prefix: str, arguments: Arguments, position: int = 1) -> str:
    title, number = f"{prefix} {arguments.get(position, '')}".strip(), arguments.get(position + 1)
    return link(f"{title} ({number})" if number else title, title)


def _interlanguage_link(arguments: Arguments) -> str:
    # In older dumps the language comes before the title.
    title = arguments.get(2, "") if first(arguments) in LANGUAGE_PREFIXES else first(arguments)
    return link(title, arguments.get("lt", ""))


RULES: dict[str, Rule] = {
    **named("sc em var flag flagcountry flagu not_a_typo u", first),
    **named("convert cvt", partial(quantity, in_english=True)),
    **named("nihongo3", partial(japanese_term, order=(3, 2, 1))),
    **named("nihongo4 nihongo_foot", japanese_term),
    **named("nihongo_krt", partial(japanese_term, order=(2, 3, 1))),
    **named("usd us$", lambda arguments: "US$" + first(arguments)),
    **named("circa c.", lambda arguments: "c. " + first(arguments)),
    **named("birth_date death_date birth_date_and_age death_date_and_age", _date),
    **named("start_date end_date date dts", _date),
    **named("as_of", _as_of),
    **named("ill illm interlanguage_link interlanguage_link_multi", _interlanguage_link),
    **named("ship", lambda arguments: _ship(first(arguments), arguments, 2)),
    **{name: partial(_ship, name.upper()) for name in word_set("uss hms hmas hmcs sms ss rms uscgc")},
    **named("sp", " "),
    **named("'s", "&#39;s"),
    **named("'_\"", '&#39;"'),
    **named("\"_'", '"&#39;'),
    **named('-"', '"'),
    **named("pi", "π"),
}
