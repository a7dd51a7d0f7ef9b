"""The benchmarks' DATA folder in small, made of the sentences of `tests.world`."""

import json
import lzma
import re
import shutil

from tests import world
from tests.dumps import page, write_dump

_LINK = re.compile(r"\[(.*?)\|(.*?)\|.*?\]")
_WIKI = "http://en.wikipedia.org/wiki/"
_KEYS = [key for key in world.ENTITIES if key != "NIL"]
_ELEVEN_WORDS = "The people of the town played in the band near [Oslo|Oslo|LOC] ."
_NO_NAMES = "The people of the town played in the band."


def write_data(data):
    texts = [*world.marked_texts(4), _ELEVEN_WORDS, _NO_NAMES]
    titles = [key.replace("_", " ") for key in _KEYS]
    records = "".join(json.dumps(_record(text)) + "\n" for text in texts)
    files = {
        "aida/scoring-redirects.tsv": "Old_Paris\tParis\n",
        "recent/current-events-dev.jsonl.xz": records,
        "wikipedia-tables/classes.tsv.xz": _table(
            [*(f"Paris {name}\tAn actor\tactor\t" for name in "AB"), "Zorblat\t\tcompany\t"]
        ),
        "wikipedia-tables/aliases-2009-1.tsv.xz": _table(["zorblat inc.\tZorblat"]),
        "own-kb/phenotypes/hp.obo.xz": "[Term]\nid: HP:1\nname: Fever\n\n[Term]\nid: HP:2\nname: Cough\n",
        "own-kb/phenotypes/GSCplus_dev_gold.tsv.xz": "1\nShe had a fever.\n10\t15\tfever\tHP:1\n",
    }
    files |= _field("companies", texts) | _field("courts", [f"[{key}|{key}|ORG]" for key in _KEYS])
    # Padding to a tiny share reads only the first row of each file.
    for number, title in enumerate(titles):
        files[f"wikipedia-tables/titles-{number}.tsv.xz"] = _table([f"{title}\t100\t"])
    for language in ("ru", "fr"):
        files[f"languages/{language}-titles.tsv.xz"] = _table(f"{title}\t9" for title in titles)
    for name in ("nerel-dev", "ru-leads-dev", "fr-leads-dev"):
        files[f"languages/{name}.jsonl.xz"] = records
    for name, text in (files | _aida(texts)).items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(lzma.compress(text.encode()) if name.endswith(".xz") else text.encode())
    shutil.make_archive(data / "aida/PPRforNED", "xztar", data / "aida/PPRforNED")
    (data / "wikipedia-sample").mkdir()
    wikitext = _LINK.sub(
        lambda link: link[1] if link[2] == "NIL" else f"[[{link[2]}|{link[1]}]]", " ".join(texts)
    )
    pages = [page(f"Page {number}", wikitext, page_id=number) for number in range(1, 16)]
    write_dump(data / "wikipedia-sample/dump.xml", pages)


def _field(name, texts):
    entities = [{"id": key, "name": key.replace("_", " ")} for key in [*_KEYS, "Zorblat_Works_Ltd."]]
    parts = {"entities": entities} | dict.fromkeys(("train", "dev"), list(map(_record, texts)))
    return {
        f"fields/{name}/{part}.jsonl.xz": "".join(json.dumps(record) + "\n" for record in records)
        for part, records in parts.items()
    }


def _table(rows):
    return "\n".join(["header", *rows]) + "\n"


def _record(marked):
    text, mentions = "", []
    for before, name, key in _parts(marked):
        start, text = len(text + before), text + before + name
        mentions += [{"start": start, "end": len(text), "entity": key}] * bool(name)
    return {"text": text, "mentions": mentions}


def _parts(marked):
    parts = [*_LINK.split(marked), "", ""]
    return zip(parts[::3], parts[1::3], parts[2::3], strict=True)


def _aida(texts):
    lines, files = [], {}
    documents = [(split, text) for split in ("", "testa", "testb") for text in texts]
    for number, (split, marked) in enumerate(documents, 1):
        lines.append(f"-DOCSTART- ({number}{split} Toy)")
        candidates = ""
        for before, name, key in _parts(marked):
            entity = "--NME--" if key == "NIL" else f"{key}\t{_WIKI}{key}\t1"
            lines += before.split()
            lines += [f"{word}\t{'BI'[at > 0]}\t{name}\t{entity}" for at, word in enumerate(name.split())]
            if name and key != "NIL":
                candidates += f"ENTITY\ttext:{name}\tdocId:{number}\torigText:{name}\turl:{_WIKI}{key}\n"
                for other in dict.fromkeys([key, "Oslo"]):
                    candidates += f"CANDIDATE\tid:1\tinCount:5\tlinks:1\turl:{_WIKI}{other}\t\n"
        lines.append("")
        files[f"aida/PPRforNED/PART_1_1000/{number}"] = candidates
    return files | {"aida/AIDA-YAGO2-dataset.tsv": "\n".join(lines)}
