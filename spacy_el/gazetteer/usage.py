"""What Wikipedia's editors mean by a name, which a user's list seldom says.

The table ships with the matcher, and the same script makes it.
"""

import gzip
import json
from functools import cache, lru_cache
from pathlib import Path

from spacy_el.gazetteer.normalize import CACHE_SIZE, normalize
from spacy_el.kb.names import fold

TABLE_PATH = Path(__file__).with_name("usage.json.gz")


@cache
def _table() -> dict[str, dict[str, float]]:
    return json.loads(gzip.decompress(TABLE_PATH.read_bytes()))


@lru_cache(CACHE_SIZE)
def usual_titles(text: str) -> dict[int, float]:
    """What a name stands for, as "Dutch" does for the Netherlands: by a title's key, its share of links."""
    return {normalize(title).key: share for title, share in _table().get(fold(text), {}).items()}
