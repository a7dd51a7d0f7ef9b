"""How long does `spacy-el match` take on one core, beside rapidfuzz's `ratio` in bulk?

    python -m benchmarks.speed.matching DATA [--names 10000 100000] [--entries 100000]

The list is of Wikipedia's titles. Half of the names are other titles, and half are listed ones: as they are,
in capitals, with a typo or with another word. The command is timed whole, from its start to its output.
"""

import argparse
import os
import random
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rapidfuzz import fuzz, process

from benchmarks.sets.lists import write_jsonl
from benchmarks.sets.tables import rows
from benchmarks.speed.timing import cpu_seconds, processor

# rapidfuzz takes as long for each block, so a few blocks give its time for all names.
_BLOCK_NAMES, _MAX_PEER_NAMES = 1000, 5000


def draw(data: Path, n_names: int, n_entries: int) -> tuple[list[str], list[str]]:
    rng = random.Random(0)
    titles = [
        row[0] for row in islice(rows(data / "wikipedia-tables", "titles-*"), 2 * (n_names + n_entries))
    ]
    rng.shuffle(titles)
    listed, others = titles[:n_entries], titles[n_entries:]

    def restyled(title: str) -> str:
        cut = rng.randrange(len(title))
        return rng.choice([title, title.upper(), title[:cut] + title[cut + 1 :], f"{title} Group"])

    names = (name for pair in zip(map(restyled, listed), others, strict=False) for name in pair)
    return list(dict.fromkeys(names))[:n_names], listed


def run_command(names: list[str], listed: list[str]) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in GB."""
    with TemporaryDirectory() as folder:
        files = (
            write_jsonl(Path(folder, "names.jsonl"), [{"name": name} for name in names]),
            write_jsonl(Path(folder, "list.jsonl"), [{"id": n, "name": x} for n, x in enumerate(listed)]),
        )
        command = [sys.executable, "-m", "spacy_el", "match", *files, "--column=name", f"-o{folder}/out.csv"]
        with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as child:
            _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("The command failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def run_rapidfuzz(names: list[str], listed: list[str]) -> None:
    for start in range(0, len(names), _BLOCK_NAMES):
        process.cdist(names[start : start + _BLOCK_NAMES], listed, scorer=fuzz.ratio, dtype=np.uint8).argmax(
            1
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--names", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--entries", type=int, default=100_000)
    options = parser.parse_args()
    names, listed = draw(options.data, max(options.names), options.entries)
    sample = names[:_MAX_PEER_NAMES]
    peer_rate = cpu_seconds(run_rapidfuzz, sample, listed) / len(sample)
    print(f"{processor()}\n\n| names | entries | seconds | GB | rapidfuzz | ratio |\n" + "|--:" * 6 + "|")
    for taken in (names[:n_names] for n_names in options.names):
        (seconds, memory), peer = run_command(taken, listed), peer_rate * len(taken)
        sizes = f"{len(taken):,} | {len(listed):,}"
        print(f"| {sizes} | {seconds:.1f} | {memory:.2f} | {peer:.1f} | {seconds / peer:.2f} |", flush=True)


if __name__ == "__main__":
    main()
