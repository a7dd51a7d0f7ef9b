"""Legal names of companies, each set against a list of short names that lacks half of them."""

import random
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.sets.fields import _records
from benchmarks.sets.tables import rows

LEGAL_FORM = re.compile(
    r"(,? (& |and )?(inc|incorporated|corp|corporation|ltd|limited|plc|co|company|llc|ag|sa|nv)\.?)+$", re.I
)
# What a short name often goes without.
_TAIL = re.compile(
    r"(?<=\w{4}) (Group|Holdings?|Industries|International|Enterprises|Technologies|Systems|\(?India\)?)$"
)
_SEC_WORDS = {"CORPORATION": "CORP", "COMPANY": "CO", "INCORPORATED": "INC", "LIMITED": "LTD", "AND": "&"}
_STATES = ("", "", "", "", "", "", "", " /DE/", " /NEW/", "/MD")
_MAX_FIRMS = 2000


class Names(NamedTuple):
    """`answers` holds each name's right ids, and is empty where the list lacks it."""

    records: list[dict]
    names: list[str]
    answers: list[frozenset[str]]
    language: str = "en"


def firm_sets(data: Path) -> Iterator[tuple[str, Names]]:
    """The shortening and the style of the SEC's register are made by rules."""
    for source, pairs in (("Wikipedia", _wikipedia_pairs(data)), ("India", _indian_pairs(data))):
        pairs = dict(sorted(pairs.items(), key=lambda pair: zlib.crc32(pair[0].encode()))[:_MAX_FIRMS])
        listed, rng = set(list(pairs)[::2]), random.Random(0)
        records = [{"id": f"f:{short}", "name": short} for short in sorted(listed)]
        answers = [frozenset([f"f:{short}"] if short in listed else ()) for short in pairs]
        yield f"{source}, as written", Names(records, list(pairs.values()), answers)
        yield (
            f"{source}, as the SEC writes",
            Names(records, [_as_sec(n, rng) for n in pairs.values()], answers),
        )


def _wikipedia_pairs(data: Path) -> dict[str, str]:
    """A company's title, and its longest redirect that starts with the title and has a legal form.

    Other redirects are mostly former names and subsidiaries.
    """
    tables = data / "wikipedia-tables"
    titles = [
        title for title, _, kind, _ in rows(tables, "classes") if kind in ("company", "airline", "bank")
    ]
    shorts = {title: LEGAL_FORM.sub("", title.partition(" (")[0]) for title in titles}
    pairs: dict[str, str] = {}
    for alias, title in rows(tables, "aliases-2009-*"):
        if (short := shorts.get(title)) and LEGAL_FORM.search(alias):
            before, found, after = alias.partition(short.lower())
            if found and before in ("", "the ") and after.startswith(" "):
                pairs[short] = max(pairs.get(short, ""), before.title() + short + after.title(), key=len)
    return pairs


def _indian_pairs(data: Path) -> dict[str, str]:
    """Many of these firms are sisters, whose names differ in one word."""
    names = [
        " ".join(record["name"].split()) for record in _records(data / "fields/companies/entities.jsonl.xz")
    ]
    bare = {LEGAL_FORM.sub("", name).removeprefix("The "): name for name in names}
    cut = [_TAIL.sub("", short) for short in bare]
    return {
        shorter if sum(other.startswith(shorter) for other in bare) == 1 else short: bare[short]
        for short, shorter in zip(bare, cut, strict=True)
    }


def _as_sec(name: str, rng: random.Random) -> str:
    words = re.sub(r"[.,']", "", name.upper()).removeprefix("THE ").split()
    return " ".join(_SEC_WORDS.get(word, word) for word in words) + rng.choice(_STATES)
