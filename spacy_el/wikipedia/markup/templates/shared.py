"""Templates that wikis have copied from one another under one name, and that add no words of their own."""

from spacy_el.wikipedia.markup.conventions import word_set
from spacy_el.wikipedia.markup.templates.arguments import Arguments, Rule, first, given, last, named, unnamed

_RANGE_WORDS = word_set("- – to to(-) and and(-) or by x × +/- ±")
_UNITS = {"C": "°C", "F": "°F", "km2": "km²", "m2": "m²", "km3": "km³", "m3": "m³"}
_UNITS |= {"sqmi": "sq mi", "sqft": "sq ft", "cuft": "cu ft"}
_SIGNS = {"to": "–", "and": "/", "or": "/", "by": "×"}


def quantity(arguments: Arguments, *, in_english: bool = False) -> str:
    words, position = [first(arguments)], 2
    while (joint := arguments.get(position, "")) in _RANGE_WORDS:
        joint = joint.removesuffix("(-)")
        words += [joint if in_english else _SIGNS.get(joint, joint), arguments.get(position + 1, "")]
        position += 2
    unit = arguments.get(position, "")
    words.append(_UNITS.get(unit, unit))
    # As in 6 ft 2 in. A number with no unit after it is the precision.
    if arguments.get(position + 1, "").isdigit() and arguments.get(position + 2, "").isalpha():
        words += [arguments[position + 1], arguments[position + 2]]
    return " ".join(words).replace(" - ", "–").replace(" – ", "–")


def quotation(arguments: Arguments) -> str:
    return "\n\n" + given(arguments, "text", "quote", 1) + "\n\n"


def japanese_term(arguments: Arguments, order: tuple[int, ...] = (1, 3, 2)) -> str:
    """1 is the translation, 2 the Japanese and 3 its romanisation. The first that is given is the name."""
    name, *others = [text for key in (*order, 4) if (text := arguments.get(key))] or [""]
    # Beside a translation the other forms are left out, as pronunciations are, unless they hold a link.
    if others and (name != first(arguments) or any("[[" in text for text in others)):
        return f"{name} ({', '.join(others)})"
    return name


def _fraction(arguments: Arguments) -> str:
    if 3 in arguments:
        return f"{first(arguments)} {arguments.get(2, '')}/{arguments[3]}"
    return f"{first(arguments)}/{arguments[2]}" if 2 in arguments else f"1/{first(arguments)}"


def _value(arguments: Arguments) -> str:
    return f"{first(arguments)} {given(arguments, 'u', 'ul')}".strip()


RULES: dict[str, Rule] = {
    **named(
        """
        nowrap nobr nobreak small smaller big larger smallcaps small_caps strong mvar math sub sup abbr
        tooltip vanchor nihongo2 iast nts noitalic nobold unicode polytonic keypress angbr formatnum sic
        linktext
        """,
        first,
    ),
    **named("lang langx transl transliteration script rtl-lang resize color sort", last),
    **named("convert cvt", quantity),
    **named("frac fraction sfrac", _fraction),
    **named("quote blockquote cquote quotation bquote", quotation),
    **named("nihongo", japanese_term),
    **named("val", _value),
    **named("chem", lambda arguments: "".join(unnamed(arguments))),
    **named("sortname", lambda arguments: f"{first(arguments)} {arguments.get(2, '')}"),
    **named("nbsp spaces space thinsp - clear break", " "),
    **named("snd spnd sndash spaced_ndash spaced_en_dash", " – "),
    **named("ndash en_dash --", "–"),
    **named("mdash mdashb em_dash", "—"),
    **named("· • dot middot bull", " · "),
    **named("' `", "&#39;"),
    **named("!", "&#124;"),
    **named("=", "&#61;"),
    **named("okina", "ʻ"),
}
