"""The markup `-{...}-` of wikis that show each page in several scripts or regional spellings."""

import re

_LANGUAGES = "ban|crh|gan|ike|iu|kk|ku|mni|sh|shi|sr|tg|tly|uz|wuu|zgh|zh"
_HAS_VARIANTS = re.compile(rf"(?:{_LANGUAGES}|lzh|yue)(?:-|$)").match
_VARIANT = rf"(?:{_LANGUAGES})(?:-[a-z]++)*+"
# Where several are given, one script throughout is better than whichever an editor wrote first.
_PREFERRED = ("zh-cn", "zh-hans", "zh-sg", "zh", "sr-ec", "sr-cyrl")
_MARKUP = re.compile(r"-\{((?:[^{}]++|\{\{[^{}]*+\}\})*+)\}-")
_FLAGS = re.compile(rf"((?:[\s;]|{_VARIANT}|[AHTRDN-])*+)\|")
_CHOICE = re.compile(rf"(?:^|;)(?:([^;=]*+)=>)?\s*+({_VARIANT})\s*+:", re.I)


def with_one_variant(text: str, language: str) -> str:
    """Resolve the innermost markup. It may hold templates, but not nested ones."""
    return _MARKUP.sub(_shown, text) if _HAS_VARIANTS(language) else text


def _shown(markup: re.Match[str]) -> str:
    text = markup[1]
    if found := _FLAGS.match(text):
        flags, text = set(found[1].replace(";", " ").split()), text[found.end() :]
        # These only change the rules or the title, or describe a rule.
        if "A" not in flags and not flags.isdisjoint("HT-DN"):
            return ""
        if "R" in flags:
            return text
    before, *parts = _CHOICE.split(text.rstrip("; "))
    if before or not parts:
        return text
    # A one-way rule, as in "source=>zh-cn:text", shows its source in every other variant.
    choices = {
        variant.lower(): (source or shown).strip()
        for source, variant, shown in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    }
    return next(filter(None, [*map(choices.get, _PREFERRED), *choices.values()]), "")
