"""Reads the tags that users, wikis and RDF files give a language."""

from functools import lru_cache

import langcodes

from spacy_el.errors import UserError
from spacy_el.kb.records import ANY_LANGUAGE

# Wikis whose codes are no language tags.
_WIKI_TAGS = {"simple": "en", "zh-classical": "lzh"}
# Where spaCy's code is not the standard's.
_SPACY_CODES = {"no": "nb", "fil": "tl", "cmn": "zh", "mul": ANY_LANGUAGE, "zxx": ANY_LANGUAGE}


@lru_cache(2**10)
def language_code(tag: str) -> str:
    """The language alone, as spaCy names it: "pt" of "pt-BR" or "por". Empty if the tag is malformed."""
    try:
        code = langcodes.Language.get(_WIKI_TAGS.get(tag, tag)).language or ANY_LANGUAGE
    except ValueError:
        return ""
    return _SPACY_CODES.get(code, code)


def asked_language(tag: str | None) -> str | None:
    """The code for `--language`. A country's, such as "jp", would lose the stemmer in silence."""
    code = tag and language_code(tag)
    if code not in (None, ANY_LANGUAGE) and not langcodes.tag_is_valid(code):
        raise UserError(f"--language {tag} is not a language code. Give one such as en, ja or pt-BR.")
    return code
