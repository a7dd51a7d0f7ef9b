from pathlib import Path

import pytest

from spacy_el.errors import UserError
from spacy_el.wikipedia.dump.dump_files import find_files

PARTS = ["w-pages-articles2.xml-p3p4.bz2", "w-pages-articles10.xml-p9p10.bz2"]
OTHERS = ["w-multistream-index2.txt-p3p4.bz2", "w-page_props.sql.gz", "w-pagelinks.sql.gz", "w-sha1sums.txt"]


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    for name in PARTS + OTHERS:
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize("patterns", [[""], ["w-*"], [*reversed(PARTS), *OTHERS], ["", "*.bz2"]])
def test_folders_globs_and_files_find_the_same_dump(folder: Path, patterns: list[str]) -> None:
    (folder / "README.md").touch()
    found = find_files(str(folder / pattern) for pattern in patterns)
    assert [path.name for path in found.xml] == PARTS
    assert found.sql == {"page_props": folder / "w-page_props.sql.gz"}


@pytest.mark.parametrize(("name", "cause"), [("x*", "does not exist"), (OTHERS[0], "no XML dump")])
def test_nothing_to_read(folder: Path, name: str, cause: str) -> None:
    with pytest.raises(UserError, match=cause):
        find_files([folder / name])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("w3.xml.bz2.partial", "unfinished download"), ("v-page_props.sql", "both a page_props")],
)
def test_a_folder_that_is_not_one_whole_dump(folder: Path, name: str, cause: str) -> None:
    (folder / name).touch()
    with pytest.raises(UserError, match=cause):
        find_files([folder])
