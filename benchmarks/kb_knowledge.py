"""Checks that neighbours, and a description for every entity, make a knowledge base link no worse.

    python benchmarks/kb_knowledge.py DATA [--variants neither both descriptions neighbours]

All variants hold the titles with 1,000 views a month or more, and the starter's entities. Neighbours are the
links of the sample articles. An entity with no real description, or class, gets another entity's.
"""

import argparse
import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from kb import HERE, python
from kb_tables import Pages, capitalised, rows, write_tables
from xopen import xopen

DESCRIPTION = "wikibase-shortdesc"
VARIANTS = ("neither", "both", "descriptions", "neighbours")
TITLE_OR_LINK = re.compile(r"<title>([^<]+)|\[\[([^\]|#\t\n]+)")


def descriptions_of(pages: Pages, source: Path) -> dict[str, str]:
    real = {title: text or kind for title, text, kind, _ in rows(source, "classes") if text or kind}
    real |= {title: text for title, known in pages.properties.items() if (text := known.get(DESCRIPTION))}
    rng, others = random.Random(0), list(real.values())
    print(f"{sum(title in real for title in pages.views):,} of {len(pages.views):,} descriptions are real")
    return {title: real.get(title) or rng.choice(others) for title in pages.views}


def links_of(data: Path) -> Iterator[tuple[str, str]]:
    for path in sorted([*data.glob("wikipedia-sample/*.xml*.bz2"), *data.glob("recent/*.xml.bz2")]):
        source = ""
        with xopen(path, "rt", threads=0, encoding="utf-8") as file:
            for title, target in TITLE_OR_LINK.findall(file.read()):
                source = title or source
                if target:
                    yield source, capitalised(target.strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS[:2])
    arguments = parser.parse_args()
    source = arguments.data / "wikipedia-tables"
    pages = Pages(source, titles="titles-1")
    descriptions = descriptions_of(pages, source)
    for variant in arguments.variants:
        for title, text in descriptions.items():
            pages.properties.setdefault(title, {})[DESCRIPTION] = text * (variant in ("both", "descriptions"))
        with TemporaryDirectory() as folder:
            tables, kb = Path(folder, "tables"), Path(folder, "kb")
            write_tables(pages, tables, links_of(arguments.data) if variant in ("both", "neighbours") else ())
            build = python("-m", "spacy_el", "kb", "build", tables, "-o", kb, "--base", "starter")
            subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
            print(f"With {variant}:", flush=True)
            subprocess.run(python(HERE / "accuracy.py", arguments.data, "--kb", kb), check=True)


if __name__ == "__main__":
    main()
