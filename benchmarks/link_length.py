"""Time and memory for one document of 100,000 to 1,000,000 characters, each in a process of its own (Linux).

OMP_NUM_THREADS=1 python benchmarks/link_length.py PIPELINE NEWS.spacy
"""

import re
import subprocess
import sys
from pathlib import Path

from link_timing import cpu_seconds, read_texts

from spacy_el.commands.loading import load_pipeline

LENGTHS = (100_000, 300_000, 1_000_000)


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def measure(pipeline: str, news: str, length: int) -> None:
    nlp, _ = load_pipeline(pipeline)
    text = "\n\n".join(read_texts(Path(news)))
    text = (text * (length // len(text) + 1))[:length]
    nlp(text[:1000])
    before, mapped = megabytes("VmRSS"), megabytes("RssFile")
    Path("/proc/self/clear_refs").write_text("5")
    seconds = cpu_seconds(nlp, text)
    private = megabytes("VmHWM") - before - (megabytes("RssFile") - mapped)
    print(
        f"{length:>9,} characters: {seconds:5.1f} s, {seconds / length * 1e6:5.1f} µs each, "
        f"peak +{private:.0f} MB"
    )


if __name__ == "__main__":
    if len(sys.argv) == 4:
        measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    else:
        for length in LENGTHS:
            subprocess.run([sys.executable, __file__, *sys.argv[1:3], str(length)], check=True)
