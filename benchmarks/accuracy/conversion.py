"""Prose links against an mwparserfromhell reference, markup left in chunks, and tokens against spaCy's.

python -m benchmarks.accuracy.conversion DUMP... [--pages 1000] [--show]

The reference walks mwparserfromhell's tree, and shares no code with the converter. Its prose is whatever lies
outside templates, tables, references, galleries, headings and images. A link agrees when its target and its
anchor do. The converter also keeps the links of inline templates such as {{nowrap}} and {{quote}}, and these
count against its precision here.
"""

import argparse
import html
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Tag, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

from spacy_el.convert.tokenizing import language_class
from spacy_el.wikipedia.conversion.tokens import ArticleTokeniser
from spacy_el.wikipedia.dump.streams import Segment
from spacy_el.wikipedia.dump.xml_pages import TruncatedDump, read_pages, read_wiki
from spacy_el.wikipedia.markup.chunks import chunk_spans
from spacy_el.wikipedia.markup.wiki import Wiki
from spacy_el.wikipedia.markup.wikitext import extract

NOT_PROSE = {"ref", "references", "table", "gallery", "imagemap", "math", "pre", "timeline", "includeonly"}
OTHER_PREFIXES = {"file", "image", "category", "media", "wikipedia", "wp", "wikt", "wiktionary", "wikisource"}
MARKUP = re.compile(
    r"\[\[|\]\]|\{\{|\}\}|\{\||\|\}|''|</?[a-zA-Z][^<>]*>|<!--|-->|&#?\w+;|^=+.*=$|\|\||\b(?:thumb|\d+px)\|"
    r"|__[A-Z]+__|\[https?:|\b(?:style|class|align|colspan|rowspan|bgcolor)=|\| ?\w+ ?=|^[*#:;|!]"
    r"|\b(?:File|Image|Category):\S|\( ?[;,]| \(\)",
    re.M,
)


def reference_links(code: Wikicode, wiki: Wiki) -> Iterator[tuple[str, str]]:
    prefixes = OTHER_PREFIXES | {name.lower() for name, _ in wiki.namespaces}
    for node, following in zip(code.nodes, [*code.nodes[1:], None], strict=False):
        if isinstance(node, Tag) and node.contents and str(node.tag).lower() not in NOT_PROSE:
            yield from reference_links(node.contents, wiki)
        elif isinstance(node, ExternalLink) and node.title:
            yield from reference_links(node.title, wiki)
        elif isinstance(node, Wikilink):
            title = html.unescape(unquote(str(node.title))).partition("#")[0].replace("_", " ")
            title = " ".join(title.replace("\u200e", "").split()).lstrip(": ")
            prefix, colon, _ = title.partition(":")
            if not title or colon and (prefix.strip().lower() in prefixes or re.fullmatch("[a-z-]+", prefix)):
                continue
            after = str(following) if isinstance(following, Text) else ""
            letters = re.match("[a-z]*" if wiki.language == "en" else r"[^\W\d_]*", after)[0]
            anchor = (node.text or node.title).strip_code().replace("''", "").lstrip(":") + letters
            yield " ".join(anchor.split()), (title[0].upper() + title[1:]).replace(" ", "_")


def measure(path: Path, n_pages: int, show: bool) -> Counter[str]:
    wiki = read_wiki(path)
    tokeniser, spacy_tokenizer = ArticleTokeniser(wiki.language), language_class(wiki.language)().tokenizer
    pages = read_pages(Segment.whole(path))
    counts: Counter[str] = Counter()
    with suppress(TruncatedDump):
        for page in islice((p for p in pages if p.text and not p.namespace and p.redirect is None), n_pages):
            prose = extract(page.text, wiki)
            found = Counter((prose.text[start:end], target) for start, end, target in prose.links)
            # Unbalanced quotes would make mwparserfromhell read the table around them as text.
            expected = Counter(reference_links(mwparserfromhell.parse(page.text, skip_style_tags=True), wiki))
            counts.update(articles=1, found=found.total(), expected=expected.total())
            counts["agreed"] += (found & expected).total()
            if show and found != expected:
                print(page.title, "extra:", list(found - expected)[:4], "missed:", list(expected - found)[:4])
            spans = chunk_spans(prose.text, prose.links)
            counts["chunks"] += len(spans)
            counts["with markup"] += sum(bool(MARKUP.search(prose.text[start:end])) for start, end in spans)
            if spans:
                starts = set(tokeniser(prose.text, [(0, len(prose.text))], []).starts.tolist())
                theirs = {token.idx for token in spacy_tokenizer(prose.text)}
                counts.update({"tokens": len(theirs), "other tokens": len(starts ^ theirs)})
    return counts


def report(name: str, counts: Counter[str]) -> None:
    if counts["found"]:
        print(
            f"{name}: {counts['articles']:,} articles, {counts['expected']:,} links, "
            f"precision {counts['agreed'] / counts['found']:.2%}, "
            f"recall {counts['agreed'] / counts['expected']:.2%}; "
            f"markup in {counts['with markup']} of {counts['chunks']:,} chunks "
            f"({counts['with markup'] / counts['chunks']:.3%}); "
            f"{counts['other tokens']} of {counts['tokens']:,} token starts differ"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", nargs="+", type=Path)
    parser.add_argument("--pages", type=int, default=1000, help="the most articles of each file")
    parser.add_argument("--show", action="store_true", help="print the disagreements")
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    for path in arguments.dumps:
        report(path.name, counts := measure(path, arguments.pages, arguments.show))
        total.update(counts)
    report("all", total)


if __name__ == "__main__":
    main()
