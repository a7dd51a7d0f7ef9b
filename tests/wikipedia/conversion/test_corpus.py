import multiprocessing
import os
import signal
import time
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from spacy_el.convert.corpus_folder import CorpusFolder, read_manifest
from spacy_el.errors import UserError
from spacy_el.wikipedia.conversion import extraction, shards
from spacy_el.wikipedia.conversion import stages as corpus
from spacy_el.wikipedia.conversion.conversion_settings import ConversionSettings
from spacy_el.wikipedia.conversion.stages import convert_wikipedia
from spacy_el.wikipedia.dump.streams import split_file
from spacy_el.workers import Workers
from tests import dumps
from tests.wikipedia.conversion.corpora import contents, read_corpus

PAGES = [
    dumps.page(f"Town {n}", f"Near [[Town {n // 2}|T{n}]] (it's [[Oslo]]).", page_id=n) for n in range(8)
]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the killed process is forked")


@pytest.fixture
def dump(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """One multistream file that gives four shards."""
    monkeypatch.setattr(corpus, "split_file", partial(split_file, size=1))
    (path := tmp_path / "dump.xml.bz2").write_bytes(dumps.multistream(PAGES))
    return path


def test_the_output_does_not_depend_on_the_workers(dump: Path, tmp_path: Path) -> None:
    assert len(convert_wikipedia([dump], tmp_path / "one")["shards"]) == 4
    convert_wikipedia([dump], tmp_path / "two", n_workers=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


@needs_fork
@pytest.mark.parametrize(
    ("module", "step", "n_left"), [(extraction, "read_page", 6), (shards, "write_shard", 2)]
)
def test_a_restart_after_a_kill_does_only_the_rest(
    dump: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, module: Any, step: str, n_left: int
) -> None:
    convert_wikipedia([dump], tmp_path / "unbroken")
    original, calls, parent = getattr(module, step), [], os.getpid()

    def counted(*arguments: Any, **options: Any) -> Any:
        calls.append(arguments)
        if len(calls) == 3 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **options)

    monkeypatch.setattr(module, step, counted)
    output = tmp_path / "corpus"
    process = multiprocessing.get_context("fork").Process(target=convert_wikipedia, args=([dump], output))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not list(output.glob("[!.]*"))
    convert_wikipedia([dump], output)
    assert len(calls) == n_left
    assert contents(output) == contents(tmp_path / "unbroken")


def test_a_killed_worker_is_reported() -> None:
    with pytest.raises(UserError, match="fewer --workers"), Workers(2) as workers:
        workers.start([partial(os._exit, 1)])()


def test_an_error_ends_busy_workers() -> None:
    with pytest.raises(ValueError), Workers(2) as workers:
        workers.start([partial(time.sleep, 3600), partial(int, "x")])()
    assert not multiprocessing.active_children()


def test_a_second_conversion_is_kept_out(dump: Path, tmp_path: Path) -> None:
    first = CorpusFolder(tmp_path / "corpus")
    with first.claimed():
        first.keep_only(["work"])
        with pytest.raises(UserError, match="Another process is writing"):
            convert_wikipedia([dump], first.path)
    assert (first.work / "work").is_dir()


@needs_fork
def test_a_kill_at_any_rename_leaves_a_whole_corpus_and_other_files(
    dump: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    small = dumps.write_dump(tmp_path / "small.xml", PAGES[:3])
    (output := tmp_path / "corpus").mkdir()
    monkeypatch.chdir(output)
    convert_wikipedia([dump], output)
    for note in (notes := [output / name / "notes.txt" for name in ("", "shards", "kb")]):
        note.write_text("mine")

    def convert_until(fatal: int) -> None:
        rename, numbers = os.rename, count()
        os.rename = lambda *names: os._exit(9) if next(numbers) == fatal else rename(*names)
        convert_wikipedia([small], output, force=True)

    n_docs = []
    for fatal in count():
        process = multiprocessing.get_context("fork").Process(target=convert_until, args=(fatal,))
        process.start()
        process.join()
        assert read_manifest(output)["kb"] == (found := read_corpus(output)).kb.identity
        n_docs.append(len(found.docs))
        assert [note.read_text() for note in notes] == ["mine"] * 3
        if process.exitcode != 9:
            break
        convert_wikipedia([dump], output)
    assert process.exitcode == 0 and n_docs == sorted(n_docs, reverse=True) and {*n_docs[:-1]} == {8, 3}
    assert sorted(os.listdir(output)) == ["kb", "manifest.json", "notes.txt", "shards"]


def test_bad_input_leaves_the_earlier_corpus_and_good_input_replaces_it(dump: Path, tmp_path: Path) -> None:
    output = tmp_path / "corpus"
    before = convert_wikipedia([dump], output)
    text = dumps.xml(PAGES)
    (cut := tmp_path / "cut.xml").write_text(text[: text.index("T3]]")])
    with pytest.raises(UserError, match="cut.xml is truncated"):
        convert_wikipedia([cut], output)
    assert read_corpus(output).kb.identity == before["kb"] and len(read_corpus(output).docs) == 8
    after = convert_wikipedia([cut], output, ConversionSettings(allow_truncated=True), force=True)
    assert after["truncated_sources"] == ["cut.xml"] and len(read_corpus(output).docs) == 3
    assert [path.name for path in output.rglob("*.spacy")] == ["00000.spacy"]


def test_other_files_are_not_overwritten(dump: Path, tmp_path: Path) -> None:
    (tmp_path / "kb").mkdir()
    with pytest.raises(UserError, match="would be overwritten"):
        convert_wikipedia([dump], tmp_path)
    with pytest.raises(UserError, match="is a file"):
        convert_wikipedia([dump], dump)


def test_two_wikis_are_not_mixed(dump: Path, tmp_path: Path) -> None:
    with pytest.raises(UserError, match="one wiki at a time"):
        convert_wikipedia([dump, dumps.write_dump(tmp_path / "de.xml", PAGES, "de")], tmp_path / "corpus")


def test_a_dump_without_pages_is_refused(tmp_path: Path) -> None:
    with pytest.raises(UserError, match="bare.xml holds no complete page"):
        convert_wikipedia([dumps.write_dump(tmp_path / "bare.xml", [])], tmp_path / "corpus")
