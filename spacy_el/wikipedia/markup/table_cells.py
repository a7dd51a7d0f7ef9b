"""Tables that a template opens or closes, of which wikitext shows only some rows."""

import re

from spacy_el.wikipedia.markup.inline import GAP

_TABLE_MARK = re.compile(r"\n[ \t\x03]*+(?:\|[-}]|\{\|)")
_PADDING = " \t\r" + GAP


def without_loose_cells(text: str, aside: list[str]) -> str:
    """Remove the further lines of cells. Lines that start like a row are left to `paragraphs`."""
    if not _TABLE_MARK.search("\n" + text):
        return text
    kept: list[str] = []
    # The lines since the last row, which only what comes after them can tell from prose.
    lines: list[str] = []
    after_cell = in_table = False
    for line in [*text.split("\n"), "=="]:
        bare = line.strip(_PADDING)
        is_row = bare.startswith(("|", "!", "{|"))
        if not is_row and not bare.startswith("=="):
            lines.append(line)
            continue
        n_in_cell = 0
        if after_cell and (in_table or bare.startswith(("|-", "|}"))):
            goes_on = is_row and not bare.startswith("{|") and not _ends_in_template(lines)
            n_in_cell = len(lines) if goes_on else _n_adjacent(lines)
        aside += lines[:n_in_cell]
        kept += (*lines[n_in_cell:], line)
        is_open = is_row and not bare.startswith("|}") and not bare.endswith("|}")
        in_table = is_open and (bare.startswith(("|-", "{|")) or (in_table and n_in_cell == len(lines)))
        after_cell = is_open and not bare.startswith("{|")
        lines = []
    return "\n".join(kept[:-1])


def _ends_in_template(lines: list[str]) -> bool:
    """Such a template may open another table, after prose."""
    last = next((line for line in reversed(lines) if line.strip()), "")
    return GAP in last and not last.strip(_PADDING)


def _n_adjacent(lines: list[str]) -> int:
    """The number of lines before the first that is empty or holds only a template."""
    return next((n for n, line in enumerate(lines) if not line.strip(_PADDING)), len(lines))
