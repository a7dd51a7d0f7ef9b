"""Wikimedia's tables for a wiki of a few pages."""

import gzip

# title: (views, Wikidata id, short description)
ARTICLES = {
    "Paris": (9000, 90, "Capital of France"),
    "Paris,_Texas": (400, 830149, "City in Texas"),
    "Oslo": (3000, 585, "Capital of Norway"),
    "Emmanuel_Macron": (7000, 3052772, "President of France"),
    "Lloyd's": (200, 0, ""),
    "City_of_Brussels": (800, 0, ""),
    "NIL": (20, 0, ""),
    "Mercury": (500, 48397, None),
}
REDIRECTS = {
    "Kristiania": "Oslo",
    "Christiania": "Kristiania",
    "Lloyd's_of_London": "Lloyd's",
    "BRUSSELS": "City_of_Brussels",
    "Hg": "Mercury",
    "Nowhere": "Deleted",
}
LINKS = [("Emmanuel_Macron", "Paris", 50), ("Mercury", "Paris", 10), ("Paris", "Gone", 10)]


def write_tables(folder, wiki="enwiki", *, clickstream=True, articles=ARTICLES, redirects=REDIRECTS):
    """A description of None marks a disambiguation page. A redirect's target may end in "#section"."""
    folder.mkdir(exist_ok=True)
    ids = {title: 2 * number for number, title in enumerate(articles | redirects, 1)}
    rest = "0,0.5,'20231029135708',NULL,7,2000,'wikitext',NULL"
    pages = [
        f"({page + namespace},{namespace},{_quoted(title)},{title in redirects:d},{rest})"
        for title, page in ids.items()
        for namespace in (0, 1)
    ]
    properties = []
    for title, (_, qid, description) in articles.items():
        values = {"wikibase_item": f"Q{qid}"} if qid else {}
        values |= {"disambiguation": ""} if description is None else {}
        values |= {"wikibase-shortdesc": description} if description else {}
        properties += [f"({ids[title]},'{name}',{_quoted(value)},NULL)" for name, value in values.items()]
    targets = [
        "({},0,{},'',{})".format(ids[title], *map(_quoted, target.partition("#")[::2]))
        for title, target in redirects.items()
    ]
    for table, rows in (("page", pages), ("page_props", properties), ("redirect", targets)):
        text = (
            f"-- MariaDB dump 10.19\n--\n-- Host: db    Database: {wiki}\n"
            f"INSERT INTO `{table}` VALUES {','.join(rows)};\n-- Dump completed on 2023-11-01\n"
        )
        (folder / f"{wiki}-20231101-{table}.sql.gz").write_bytes(gzip.compress(text.encode()))
    if clickstream:
        lines = [f"other-search\t{title}\texternal\t{views}\n" for title, (views, *_) in articles.items()]
        lines += [f"{source}\t{target}\tlink\t{count}\n" for source, target, count in LINKS]
        (folder / f"clickstream-{wiki}-2023-11.tsv.gz").write_bytes(gzip.compress("".join(lines).encode()))
    return folder


def _quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
