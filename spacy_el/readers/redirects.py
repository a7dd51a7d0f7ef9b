"""Tables of "old title TAB current title", which reconcile titles of different dates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from spacy_el.errors import UserError
from spacy_el.kb.records import NIL
from spacy_el.kb.titles import key_of_title
from spacy_el.readers.text_files import csv_unquoted, place, tab_rows


def read_redirects(path: Path | str | None) -> dict[str, str]:
    """Old key to current key, followed to the end. The titles of a loop all get the least of them."""
    if path is None:
        return {}
    path = Path(path)
    targets: dict[str, str] = {}
    for number, row in tab_rows(path):
        keys = [key_of_title(cell) for cell in row]
        if len(keys) != 2 or not all(keys):
            raise UserError(
                f"{place(path, number)} is not a redirect. Write the old title, a tab, and the current title."
            )
        if NIL not in keys:
            targets[keys[0]] = keys[1]
    if not targets:
        raise UserError(f"{path} holds no redirects. Check the path, or export the table again.")
    return followed(_without_csv_quotes(targets))


def _without_csv_quotes(targets: dict[str, str]) -> dict[str, str]:
    """A spreadsheet quotes every title that has a comma. Otherwise quotes are a title's own."""
    bare = {key: csv_unquoted(key) for pair in targets.items() for key in pair if "," in key}
    if not bare or any(key == title for key, title in bare.items()):
        return targets
    return {bare.get(old, old): bare.get(new, new) for old, new in targets.items()}


def followed(targets: Mapping[str, str]) -> dict[str, str]:
    ends: dict[str, str] = {}
    for key in targets:
        chain: dict[str, int] = {}
        while key in targets and key not in ends and key not in chain:
            chain[key] = len(chain)
            key = targets[key]
        end = min(list(chain)[chain[key] :]) if key in chain else ends.get(key, key)
        ends.update(dict.fromkeys(chain, end))
    return ends


class Entities(Protocol):
    """A knowledge base, or a linker's catalog."""

    def canonical(self, text: str) -> str: ...


@dataclass(frozen=True)
class Reconciler:
    """Gives the same key for all ids of one entity: by what the KB knows, then by a table's redirects."""

    redirects: Mapping[str, str] = field(default_factory=dict)
    kb: Entities | None = None

    def __call__(self, key: str) -> str:
        current = self._in_kb(key)
        # The table's current title may itself be a redirect in the KB.
        return self._in_kb(self.redirects[current]) if current in self.redirects else current

    def _in_kb(self, key: str) -> str:
        return key if self.kb is None or key in (NIL, "") else self.kb.canonical(key)
