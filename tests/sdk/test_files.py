import errno
import os
import sys

import pytest

from beamvis import BeamvisError
from beamvis.files import TextFile, check_writable, read_text, read_unicode, replacing


def write_folder(target, text):
    with replacing(target) as draft:
        draft.mkdir()
        for name in ("index", text):
            (draft / name).write_text(text)


def read_folder(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("at", range(4))
def test_an_interrupt_at_any_rename_leaves_the_old_folder_whole(tmp_path, monkeypatch, at, after):
    write_folder(target := tmp_path / "run", "old")
    fates, rename = iter([False] * at + [True]), type(target).rename

    def interrupted(source, destination):
        struck = next(fates, False)
        if after or not struck:
            rename(source, destination)
        if struck:
            raise KeyboardInterrupt

    monkeypatch.setattr(type(target), "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(target, "new")
    assert read_folder(target) == {"index": "old", "old": "old"} and list(tmp_path.iterdir()) == [target]


def test_a_folder_that_may_be_a_mount_point_is_filled_and_never_moved(tmp_path):
    (target := tmp_path / "disk").mkdir()
    (target / "lost+found").write_text("")
    identity, parent_changed_ns = target.stat().st_ino, tmp_path.stat().st_mtime_ns
    for text in ("old", "new"):
        write_folder(target, text)
    assert read_folder(target) == {"index": "new", "new": "new", "lost+found": ""}
    assert (target.stat().st_ino, tmp_path.stat().st_mtime_ns) == (identity, parent_changed_ns)


def test_a_place_that_cannot_be_written_is_known_beforehand(tmp_path, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    check_writable(tmp_path / "a/b")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(os, "mkdir", read_only)
    with pytest.raises(BeamvisError, match=r"cannot write .*a/b: Read-only"):
        check_writable(tmp_path / "a/b")


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_is_empty_text_without_a_warning(tmp_path, caplog, content):
    (tmp_path / "a.txt").write_bytes(content)
    assert read_text(tmp_path / "a.txt") == "" and not caplog.records


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_json_and_toml_are_read_without_the_library_for_tables(tmp_path, monkeypatch, encoding):
    monkeypatch.setitem(sys.modules, "bs4", None)
    (tmp_path / "a.toml").write_bytes('a = "entrée"\r\n'.encode(encoding))
    assert read_unicode(tmp_path / "a.toml") == 'a = "entrée"\n'


@pytest.mark.parametrize(("encoding", "line_end"), [("mac-roman", "\r"), ("cp1252", "\r\n"), ("utf-8", "\r")])
def test_an_accent_survives_each_of_excels_ways_of_saving(tmp_path, encoding, line_end):
    (tmp_path / "a.csv").write_bytes(f"camera{line_end}entrée{line_end}".encode(encoding))
    assert read_text(tmp_path / "a.csv") == "camera\nentrée\n"


def test_utf_16_that_is_cut_short_is_not_read_in_another_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes("camera\nentrée\n".encode("utf-16")[:-1])
    with pytest.raises(BeamvisError, match="text is damaged"):
        read_text(tmp_path / "a.csv")


def test_a_reader_leaves_out_a_later_append_but_does_not_cut_a_replacement_short(tmp_path):
    (path := tmp_path / "boxes.csv").write_text("x1\n99\n")
    file = TextFile.at(path, BeamvisError, max_bytes=100)
    with path.open("a") as appended:
        appended.write("12")
    with file.open() as text:
        assert text.read() == "x1\n99\n"
    with replacing(path) as draft:
        draft.write_text("x1\n1024\n")
    with file.open() as text:
        assert text.read() == "x1\n1024\n"
