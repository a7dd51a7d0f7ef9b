import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from spacy_el.errors import UserError
from spacy_el.storage import folders
from spacy_el.storage.folders import copy_folder, recover_folder, replacing_folder, sole_writer
from spacy_el.storage.store import save_array


def write(path, name):
    with replacing_folder(path) as scratch:
        (scratch / name).write_text(name)


def listing(path):
    return sorted(entry.relative_to(path).as_posix() for entry in path.rglob("*"))


@pytest.fixture
def model(tmp_path):
    write(tmp_path / "model", "first")
    return tmp_path / "model"


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, model):
    with pytest.raises(OSError), replacing_folder(model) as scratch:
        (scratch / "half").touch()
        raise OSError
    assert listing(tmp_path) == ["model", "model/first"]
    model.chmod(0o700)
    write(model, "second")
    assert listing(tmp_path) == ["model", "model/second"]
    assert model.stat().st_mode & 0o777 == 0o700


def test_a_kill_between_two_renames_is_undone(tmp_path, model):
    model.rename(tmp_path / ".model.old")
    (tmp_path / ".model.partial").mkdir()
    assert recover_folder(model) == model
    assert listing(tmp_path) == ["model", "model/first"]


def test_a_reader_that_cannot_write_reads_the_old_folder_where_it_lies(tmp_path, model, monkeypatch):
    def read_only(*arguments):
        raise PermissionError

    model.rename(tmp_path / ".model.old")
    (tmp_path / ".model.partial").mkdir()
    monkeypatch.setattr(Path, "rename", read_only)
    assert listing(recover_folder(model)) == ["first"]


def test_a_half_deleted_folder_never_comes_back(tmp_path, model):
    (tmp_path / ".model.old").mkdir()
    shutil.rmtree(model)
    assert not recover_folder(model).exists()


def test_a_second_writer_is_refused_and_neither_it_nor_a_reader_disturbs_the_first(tmp_path, model):
    with replacing_folder(model) as scratch:
        (scratch / "second").touch()
        with pytest.raises(UserError, match="Another process is writing to .*model"):
            write(model, "third")
        assert listing(recover_folder(model)) == ["first"]
    assert listing(tmp_path) == ["model", "model/second"]


def test_a_symbolic_link_stays_one(tmp_path, model):
    (tmp_path / "current").symlink_to(model)
    write(tmp_path / "current", "second")
    assert (tmp_path / "current").is_symlink() and listing(model) == ["second"]


def test_a_file_and_the_current_folder_are_refused(model, monkeypatch):
    monkeypatch.chdir(model)
    with pytest.raises(UserError, match="is a file"):
        write(Path("first"), "second")
    with pytest.raises(UserError, match="holds the current folder"):
        write(Path(), "second")
    assert listing(model) == ["first"]


def test_a_copy_shares_only_large_files_that_never_change_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_MIN_SHARED_BYTES", 8)
    names = ["table.npy", "a.npy", "config.cfg"]
    (tmp_path / "last" / "in").mkdir(parents=True)
    for name in names:
        (tmp_path / "last" / "in" / name).write_text(name)
    copy_folder(tmp_path / "last", tmp_path / "best")
    shared = [(tmp_path / "best/in" / name).samefile(tmp_path / "last/in" / name) for name in names]
    assert shared == [True, False, False]


def test_what_is_kept_is_what_the_folder_holds_at_the_end(model):
    (model / "early").touch()
    with (model / "log").open("w") as log:
        with replacing_folder(model, keep=lambda name: name != "first") as scratch:
            (scratch / "second").write_text("new")
            (model / "early").unlink()
            (model / "notes").mkdir()
            (model / "notes" / "late").touch()
            (model / "second").write_text("mine")
        log.write("the last line")
    assert listing(model) == ["log", "notes", "notes/late", "second", "second~"]
    assert [(model / name).read_text() for name in ("log", "second", "second~")] == [
        "the last line",
        "new",
        "mine",
    ]


@pytest.mark.parametrize("first_inside", [True, False])
def test_a_writer_in_place_and_one_that_replaces_keep_each_other_out(tmp_path, model, first_inside):
    with (
        sole_writer(model, inside=first_inside),
        pytest.raises(UserError, match="Another process"),
        sole_writer(model, inside=not first_inside),
    ):
        (model / "second").touch()
    assert listing(tmp_path) == ["model", "model/first"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_folder(model):
    with pytest.raises(OSError) as raised, replacing_folder(model) as scratch:
        (scratch / f".table.npy.{os.getpid()}.partial").symlink_to("/dev/full")
        save_array(scratch / "table.npy", np.zeros(100_000))
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(model))
    assert listing(model) == ["first"]


@pytest.mark.parametrize("late", [[], ["log"]])
def test_a_folder_made_after_a_kill_between_the_renames_does_not_displace_the_old_one(tmp_path, model, late):
    shutil.copytree(model, tmp_path / ".model.partial")
    model.rename(tmp_path / ".model.old")
    model.mkdir()
    for name in late:
        (model / name).touch()
    assert listing(recover_folder(model)) == ["first", *late]
    assert os.listdir(tmp_path) == ["model"]


def test_a_folder_made_between_the_renames_fails_the_write_and_loses_nothing(model):
    def keep(name):
        model.mkdir()
        (model / "log").touch()
        return False

    with pytest.raises(OSError), replacing_folder(model, keep=keep) as scratch:
        (scratch / "first").write_text("new")
    assert listing(model) == ["first", "log"] and (model / "first").read_text() == "first"


def test_an_old_folder_that_could_not_be_deleted_never_displaces_the_new_one(tmp_path, model):
    for role in ("old", "partial"):
        (tmp_path / f".model.{role}").mkdir()
        (tmp_path / f".model.{role}" / "first").write_text(role)
    assert (recover_folder(model) / "first").read_text() == "first"
    assert listing(tmp_path) == ["model", "model/first"]
