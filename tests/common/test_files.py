"""Writing files safely."""

import os
import stat
from pathlib import Path

import pytest
from PIL import Image

from sgr_cli import load_dataset
from sgr_cli.common.errors import InputError
from sgr_cli.common.files import check_outputs, new_folder, write_atomically


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("t.csv").write_text("precious")


@pytest.mark.parametrize("name", ["t.csv", "soft.csv", "hard.csv", "missing/../t.csv"])
def test_no_name_of_an_input_can_be_an_output(name):
    Path("soft.csv").symlink_to("t.csv")
    Path("hard.csv").hardlink_to("t.csv")
    with pytest.raises(InputError, match="would replace the input"):
        check_outputs([Path(name)], ["~/t.csv"])


def test_outputs_may_not_replace_each_other():
    with pytest.raises(InputError, match="another output"):
        check_outputs([Path("a.csv"), Path("a.csv").absolute()], [])


@pytest.mark.parametrize("name", ["im/a/0.png", "im/a/audit.csv", "im/new.png"])
def test_no_output_lands_among_the_images(name):
    Path("im/a").mkdir(parents=True)
    Image.new("L", (2, 2)).save("im/a/0.png")
    read = load_dataset("im").origin.files
    check_outputs([Path("im/audit.csv"), Path("new.png")], read)
    with pytest.raises(InputError, match=name):
        check_outputs([Path(name)], read)


def test_a_link_is_written_through_and_the_mode_is_kept():
    Path("t.csv").chmod(0o640)
    Path("link.csv").symlink_to("t.csv")
    write_atomically({Path("link.csv"): "new"}, durable=True)
    assert Path("link.csv").is_symlink() and Path("t.csv").read_text() == "new"
    assert stat.S_IMODE(Path("t.csv").stat().st_mode) == 0o640


def test_an_output_is_as_private_as_its_source():
    Path("t.csv").chmod(0o400)
    Path("old.csv").touch(0o644)
    write_atomically({Path("new.csv"): "", Path("old.csv"): ""}, private_as=Path("t.csv"))
    with new_folder(Path("photos"), private_as=Path("t.csv")):
        pass
    modes = [stat.S_IMODE(Path(name).stat().st_mode) for name in ("new.csv", "old.csv", "photos")]
    assert modes == [0o600, 0o600, 0o700]


def test_what_a_killed_run_left_behind_is_removed_by_the_next():
    for name in (".t.csv.41.0.part", ".t.csv.mine.part", ".other.csv.41.0.part"):
        Path(name).touch()
    Path(".photos.41.0.part/cat").mkdir(parents=True)
    write_atomically({Path("t.csv"): "new"})
    with new_folder(Path("photos")):
        assert not Path("photos").exists()
    assert sorted(map(str, Path().glob(".*"))) == [".other.csv.41.0.part", ".t.csv.mine.part"]


def test_a_pipe_is_written_through():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomically({Path("pipe"): "new"})
    assert os.read(reader, 9) == b"new" and Path("pipe").is_fifo()
    os.close(reader)


def test_a_read_only_file_is_refused_and_nothing_is_written():
    Path("t.csv").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        check_outputs([Path("t.csv")], [])
    with pytest.raises(OSError, match="read-only"):
        write_atomically({Path("other.csv"): "new", Path("t.csv"): "new"})
    assert list(Path().iterdir()) == [Path("t.csv")] and Path("t.csv").read_text() == "precious"
