"""The URIs that the clients of NIF and Spotlight know entities by."""

import re
from contextlib import suppress
from urllib.parse import quote, unquote

from pyoxigraph import NamedNode

from spacy_el.commands.linked_mentions import LinkedMention

_WIKIPEDIA_URL = re.compile(r"https?://([\w-]+)\.wikipedia\.org/wiki/(.+)")
_ESCAPED_BY_DBPEDIA = re.compile(r'[ "%?#<>\[\]{}|\\^`]')


def entity_uri(mention: LinkedMention, base_url: str) -> str:
    """DBpedia's for a Wikipedia page; else the entity's id if that is a URL, its URL, or its route here."""
    choices = [mention.entity, mention.url or ""]
    if page := _WIKIPEDIA_URL.fullmatch(mention.url or ""):
        host = "dbpedia.org" if page[1] in ("en", "simple") else f"{page[1]}.dbpedia.org"
        title = _ESCAPED_BY_DBPEDIA.sub(lambda found: quote(found[0]), unquote(page[2]))
        choices.insert(0, f"http://{host}/resource/{title}")
    for uri in choices:
        if uri.startswith(("http://", "https://")):
            with suppress(ValueError):
                return NamedNode(uri).value
    return f"{base_url}entities/{quote(mention.entity, safe=':')}"
