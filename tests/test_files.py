"""A file is written whole or not at all."""

import os
import stat

import pytest

from temperwalk.files import atomic_writer


@pytest.mark.parametrize(("mode", "content"), [("w", "é\r\n"), ("wb", "é\r\n".encode())])
def test_text_and_bytes_appear_only_at_the_end(tmp_path, mode, content):
    path = tmp_path / "new" / "folder" / "out"
    with atomic_writer(path, mode) as file:
        file.write(content)
        assert not path.exists()
    assert path.read_bytes() == "é\r\n".encode()
    assert list(path.parent.iterdir()) == [path]


def test_an_interruption_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_links_and_permissions_are_kept(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_writer(link) as file:
        file.write("new")
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with atomic_writer(path) as file:
            file.write("new")
        assert (reader.read(), path.is_fifo()) == ("new", True)


@pytest.mark.parametrize("name", ["", "file/out", "file/folder/out"])
def test_an_unwritable_path_is_named_before_the_block(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(OSError) as caught, atomic_writer(tmp_path / name):
        pytest.fail("the block ran")
    assert str(caught.value.filename) == str(tmp_path / name)
