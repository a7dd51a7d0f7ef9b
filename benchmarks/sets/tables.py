"""Writes a list of English Wikipedia's titles out as Wikimedia's tables, for `spacy-el kb build`.

python -m benchmarks.sets.tables DATA/wikipedia-tables OUTPUT
"""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import IO

from xopen import xopen

from spacy_el.kb.names import n_capitals
from spacy_el.storage.folders import replacing_folder

DUMP, CLICKSTREAM = "enwiki-20231101", "clickstream-enwiki-2023-11.tsv.gz"
# Most rows of the real page table are talk pages, user pages and the like.
PADDING_NAMESPACES = (1, 3)
MIN_CLICKS = 10
IS_A = re.compile(
    r"\b(?:is|was|are|were) (?:an?|the) (.{3,}?)(?=[,;(]|\.(?: |$)| (?:that|which|who|whose|where) |$)"
)
MAX_WORDS = 10
# Wikidata gives codes as aliases, such as "CD" for the Congo, which are no redirects.
LONGEST_CODE = 2


def rows(folder: Path, pattern: str, step: int = 1) -> Iterator[list[str]]:
    for path in sorted(folder.glob(f"{pattern}.tsv.*")):
        with xopen(path, "rt", threads=0, encoding="utf-8", newline="\n") as file:
            yield from (line.rstrip("\n").split("\t") for line in islice(file, 1, None, step))


def capitalised(title: str) -> str:
    return title[:1].upper() + title[1:] if len(title[:1].upper()) == 1 else title


def short_description(lead: str) -> str:
    found = IS_A.search(lead)
    return capitalised(" ".join(found[1].split()[:MAX_WORDS])) if found else ""


class Pages:
    def __init__(self, folder: Path, *, titles: str = "titles-*", step: int = 1) -> None:
        """Of the files that match `titles`, and of the others, one row in every `step` is read."""
        self.views = {title: int(float(views or 0)) for title, views, _ in rows(folder, titles, step)}
        self.by_lower_case: dict[str, str] = {}
        for title in self.views:
            self.by_lower_case.setdefault(title.lower(), title)
        self.redirects = {
            old: new for old, new in rows(folder, "redirects-2022", step) if old not in self.views
        }
        described, old_aliases = (
            list(rows(folder, "descriptions", step)),
            list(rows(folder, "aliases-2009-*", step)),
        )
        # The list of titles is partial, so every page comes before any alias can take its place.
        for title in [*self.redirects.values(), *(row[0] for row in described)]:
            self.add(title)
        for _, title in old_aliases:
            if not title.islower() and self.find(title) is None:
                self.add(title)
        self.redirects = {old: page for old in self.redirects if (page := self.find(old))}
        self.properties: dict[str, dict[str, str]] = {}
        aliases = []
        for title, qid, description, names, lead in described:
            if title in self.views:
                text = description or short_description(lead)
                self.properties[title] = {"wikibase-shortdesc": text, "wikibase_item": qid}
            if page := self.find(title):
                aliases += [(name, page) for name in names.split("|") if len(name) > LONGEST_CODE]
        for title, description, _, qid in rows(folder, "classes", step):
            if title in self.views:
                stated = self.properties.setdefault(title, {})
                for name, value in (("wikibase-shortdesc", description), ("wikibase_item", qid)):
                    stated[name] = stated.get(name) or value
        # A page that the list of titles lacks is a famous one.
        aliases.sort(key=lambda alias: -(self.views[alias[1]] or math.inf))
        taken = {old.lower() for old in self.redirects}
        for alias, title in old_aliases + aliases:
            name = " ".join(alias.replace("_", " ").split())
            is_free = name and name.lower() not in self.by_lower_case and name.lower() not in taken
            if is_free and (page := self.find(title)):
                self.redirects[capitalised(name)] = page
                taken.add(name.lower())
        for title in [*self.views, *self.redirects]:
            if title.endswith(" (disambiguation)"):
                page = self.redirects.get(title, title)
                if page in (title, title.removesuffix(" (disambiguation)")):
                    self.properties.setdefault(page, {})["disambiguation"] = ""
        for (title,) in rows(folder, "disambiguation-guesses", step):
            # A page that somebody has described is an article.
            if title in self.views and not any(self.properties.get(title, {}).values()):
                self.properties[title] = {"disambiguation": ""}

    def find(self, title: str) -> str | None:
        title = self.redirects.get(title, title)
        if title in self.views:
            return title
        page = self.by_lower_case.get(title.lower())
        # "Qing Dynasty" has become "Qing dynasty", but "Gold" is not "GOLD".
        return page if page and (title.islower() or n_capitals(page) <= n_capitals(title)) else None

    def add(self, title: str) -> None:
        if title and (title := capitalised(title)) not in self.redirects and title not in self.views:
            self.views[title] = 0
            self.by_lower_case[title.lower()] = title


def quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace('"', '\\"') + "'"


def packed(path: Path) -> IO[str]:
    return xopen(path, "wt", compresslevel=1, threads=0, encoding="utf-8", newline="\n")


def write_sql(folder: Path, table: str, values: Iterable[str], wiki: str = "enwiki") -> None:
    remaining = iter(values)
    with packed(folder / f"{DUMP.replace('enwiki', wiki)}-{table}.sql.gz") as file:
        file.write(f"-- MariaDB dump 10.19\n--\n-- Host: localhost    Database: {wiki}\n\n")
        file.write(f"--\n-- Dumping data for table `{table}`\n--\n\n")
        while statement := ",".join(islice(remaining, 5000)):
            file.write(f"INSERT INTO `{table}` VALUES {statement};\n")
        file.write("\n-- Dump completed on 2023-11-01 10:00:00\n")


def write_tables(
    pages: Pages, output: Path, links: Iterable[tuple[str, str]] = (), wiki: str = "enwiki"
) -> None:
    """`links` go into the clickstream with no clicks, and so change no popularity."""
    step = len(PADDING_NAMESPACES) + 1
    titles = [*pages.views, *pages.redirects]
    rest = "0,0.492145638439,'20231029135708','20231029135919',1028931505,3000,'wikitext',NULL"

    def page_rows() -> Iterator[str]:
        for page, title in zip(count(1, step), titles, strict=False):
            key = quoted(title.replace(" ", "_"))
            for offset, namespace in enumerate((0, *PADDING_NAMESPACES)):
                yield f"({page + offset},{namespace},{key},{title in pages.redirects:d},{rest})"

    def redirect_rows() -> Iterator[str]:
        first = 1 + step * len(pages.views)
        for page, title in zip(count(first, step), pages.redirects.values(), strict=False):
            key = quoted(title.replace(" ", "_"))
            for offset, namespace in enumerate((0, *PADDING_NAMESPACES)):
                yield f"({page + offset},{namespace},{key},'','')"

    def property_rows() -> Iterator[str]:
        for page, title in zip(count(1, step), pages.views, strict=False):
            for name, value in pages.properties.get(title, {}).items():
                if value or name == "disambiguation":
                    yield f"({page},'{name}',{quoted(value)},NULL)"
            yield f"({page + 1},'noeditsection','',NULL)"

    with replacing_folder(output) as folder:
        write_sql(folder, "page", page_rows(), wiki)
        write_sql(folder, "redirect", redirect_rows(), wiki)
        write_sql(folder, "page_props", property_rows(), wiki)
        with packed(folder / CLICKSTREAM.replace("enwiki", wiki)) as file:
            file.writelines(
                f"other-search\t{title.replace(' ', '_')}\texternal\t{views}\n"
                for title, views in pages.views.items()
                if views >= MIN_CLICKS
            )
            file.writelines(f"{source}\t{target}\tlink\t0\n".replace(" ", "_") for source, target in links)
    print(f"{output}: {len(pages.views):,} pages and {len(pages.redirects):,} redirects")


if __name__ == "__main__":
    write_tables(Pages(Path(sys.argv[1])), Path(sys.argv[2]))
