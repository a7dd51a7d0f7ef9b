"""Pads a list of English Wikipedia's titles out to tables of the real size, for timing `spacy-el kb build`.

    python -m benchmarks.sets.padded_tables DATA/wikipedia-tables OUTPUT [--share 0.05]

Further titles and descriptions are put together from real ones, and links are drawn by popularity. They cost
what real ones cost, but mean nothing.
"""

import argparse
import random
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.sets.tables import CLICKSTREAM, MIN_CLICKS, Pages, packed, quoted, rows, write_sql
from spacy_el.storage.folders import replacing_folder

# English Wikipedia in 2026. Articles include disambiguation pages.
N_PAGE_ROWS, N_ARTICLES, N_DISAMBIGUATIONS, N_CLICK_ROWS = 64_000_000, 7_250_000, 380_000, 33_600_000
# Estimates.
N_REDIRECTS, N_DESCRIPTIONS, N_REDIRECT_ROWS, N_PROPERTY_ROWS = 11_500_000, 6_500_000, 15_000_000, 45_000_000
SHARE_TO_SECTIONS, SHARE_OF_LINKS = 0.12, 0.62
BLOCK = 1_000_000


def mixed(one: str, other: str, rng: random.Random) -> str:
    """The start of one text with the end of another."""
    start, end = one.split(), other.split()
    return " ".join(start[: rng.randint(1, len(start))] + end[rng.randrange(len(end)) :])


def variant(title: str, other: str, rng: random.Random) -> str:
    first, _, last = title.rpartition(" ")
    match rng.randrange(5):
        case 0:
            return title.capitalize()
        case 1 if first:
            return f"{last}, {first}"
        case 2 if len(title) > 4:
            slip = rng.randrange(1, len(title) - 1)
            return title[:slip] + title[slip + 1 :]
    return mixed(title, other, rng)


class PaddedWiki:
    """`titles` are the articles, with the disambiguation pages last, and then the redirects."""

    def __init__(self, source: Path, share: float) -> None:
        self.share, self.rng, self.numbers = share, random.Random(0), np.random.default_rng(0)
        rng, pages, self.n_articles = self.rng, Pages(source, step=round(1 / share)), self.scaled(N_ARTICLES)
        real = [*islice(pages.views, self.n_articles)]
        self.views = np.zeros(self.n_articles)
        self.views[: len(real)] = [pages.views[title] for title in real]
        targets: dict[str, str] = dict.fromkeys(real, "")
        while len(targets) < self.n_articles:
            targets.setdefault(mixed(rng.choice(real), rng.choice(real), rng), "")
        articles = list(targets)
        for title, target in pages.redirects.items():
            targets.setdefault(title, target)
        while len(targets) < self.n_articles + self.scaled(N_REDIRECTS):
            target = rng.choice(articles)
            targets.setdefault(variant(target, rng.choice(real), rng), target)
        self.titles, self.targets = list(targets), list(targets.values())
        self.descriptions = [row[1] for row in rows(source, "classes") if row[1].strip()]
        # The title that each page has, in the order of their ids. Higher numbers are other namespaces.
        self.pages = self.numbers.permutation(self.scaled(N_PAGE_ROWS)).astype(np.int32)

    def scaled(self, count: int) -> int:
        return round(count * self.share)

    def key(self, index: int) -> str:
        return self.titles[index % len(self.titles)].replace(" ", "_")

    def page_rows(self) -> Iterator[str]:
        rng, n_titles = self.rng, len(self.titles)
        rests = [
            f"0,{rng.random():.12f},'2026{rng.randrange(10**10):010}','2026{rng.randrange(10**10):010}',"
            f"{rng.randrange(10**9)},{rng.randrange(30_000)},'wikitext',NULL"
            for _ in range(10_000)
        ]
        for page, (index, rest) in enumerate(zip(self.pages.data, cycle(rests), strict=False), 1):
            is_redirect = self.n_articles <= index < n_titles
            yield f"({page},{index >= n_titles:d},{quoted(self.key(index))},{is_redirect:d},{rest})"

    def redirect_rows(self) -> Iterator[str]:
        end = self.n_articles + self.scaled(N_REDIRECT_ROWS)
        for place in np.flatnonzero((self.pages >= self.n_articles) & (self.pages < end)).data:
            if (index := self.pages.data[place]) < len(self.titles):
                section = "History" if self.rng.random() < SHARE_TO_SECTIONS else ""
                yield f"({place + 1},0,{quoted(self.targets[index].replace(' ', '_'))},'','{section}')"
            else:
                yield f"({place + 1},1,{quoted(self.key(index))},'','')"

    def property_rows(self) -> Iterator[str]:
        rng, n_described = self.rng, self.scaled(N_DESCRIPTIONS)
        first_ambiguous = self.n_articles - self.scaled(N_DISAMBIGUATIONS)
        n_others = self.scaled(N_PROPERTY_ROWS - N_ARTICLES - N_DESCRIPTIONS - N_DISAMBIGUATIONS)
        for place in np.flatnonzero(self.pages < n_others).data:
            page, index = place + 1, self.pages.data[place]
            yield f"({page},'defaultsort',{quoted(self.key(index))},NULL)"
            if index < n_described:
                text = mixed(rng.choice(self.descriptions), rng.choice(self.descriptions), rng)
                yield f"({page},'wikibase-shortdesc',{quoted(text)},NULL)"
            if index < self.n_articles:
                yield f"({page},'wikibase_item','Q{10_000 + page}',NULL)"
            if first_ambiguous <= index < self.n_articles:
                yield f"({page},'disambiguation','',NULL)"

    def click_rows(self) -> Iterator[str]:
        """Sorted by count, as the real ones are, so that the rows of one article lie far apart."""
        n_rows, weights = self.scaled(N_CLICK_ROWS), np.sqrt(self.views + 1)
        for start in range(0, n_rows, BLOCK):
            ranks = np.arange(start, min(start + BLOCK, n_rows)) + 1
            ends = self.numbers.choice(self.n_articles, (2, len(ranks)), p=weights / weights.sum())
            counts = (MIN_CLICKS * (n_rows / ranks) ** 0.8).astype(int)
            for source, target, count in zip(*ends.tolist(), counts.tolist(), strict=True):
                if self.rng.random() < SHARE_OF_LINKS:
                    yield f"{self.clicked(source)}\t{self.clicked(target)}\tlink\t{count}\n"
                else:
                    yield f"other-search\t{self.clicked(target)}\texternal\t{count}\n"

    def clicked(self, index: int) -> str:
        key = self.key(index)
        return '"' + key.replace("\\", "\\\\").replace('"', '\\"') + '"' if '"' in key else key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the real size")
    arguments = parser.parse_args()
    wiki = PaddedWiki(arguments.source, arguments.share)
    with replacing_folder(arguments.output) as folder:
        write_sql(folder, "page", wiki.page_rows())
        write_sql(folder, "redirect", wiki.redirect_rows())
        write_sql(folder, "page_props", wiki.property_rows())
        with packed(folder / CLICKSTREAM) as file:
            file.writelines(wiki.click_rows())
    size = sum(path.stat().st_size for path in arguments.output.iterdir())
    print(f"{arguments.output}: {len(wiki.pages):,} page rows, {size / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
