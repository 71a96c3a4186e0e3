"""How `sgr fix` writes images: into class folders, or as a file of labels."""

import shutil
from functools import partial
from pathlib import Path

import pytest
from PIL import Image
from support.fixes import run_fix, write
from support.verdicts import DROP, load_with_datasets, review

from sgr_cli import load_dataset


@pytest.fixture
def fix(sgr):
    return partial(run_fix, sgr)


def write_photos(*names):
    """Write images into im/, each with its position in `names` as its grey value."""
    for number, name in enumerate(names):
        Path("im", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), number).save(f"im/{name}", "png")


def read_photos(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {x.relative_to(folder).as_posix(): Image.open(x).getpixel((0, 0)) for x in files}


def test_images_can_get_a_labels_file(fix):
    write_photos("-cat/1.png", "-cat/2.png", "dog/1.png", "dog/2.png")
    fix("im", "labels.csv", verdicts="sample,label,drop\n-cat/2.png,dog,\ndog/1.png,,True")
    fixed = load_dataset("im", labels="labels.csv")
    assert fixed.names == ["-cat/1.png", "-cat/2.png", "dog/2.png"]
    assert fixed.target.tolist() == ["-cat", "dog", "dog"]


def test_photos_move_to_their_class_folders_and_a_second_fix_moves_none(fix):
    write_photos("cat/1.png", "cat/2.png", "cat/3.png", "dog/1.png", "dog/2.png")
    before = read_photos("im")
    review("im", {0: "dog", 1: "dog", 4: DROP}, "verdicts.csv")
    fix("im", "once", verdicts=None)
    right = {"cat/3.png": 2, "dog/1.png": 3, "dog/1 (2).png": 0, "dog/2 (2).png": 1}
    assert read_photos("once") == right and read_photos("im") == before
    assert "Nothing changes" in fix("once", "twice", verdicts=None).out
    assert read_photos("twice") == right


def test_a_verdict_follows_a_renamed_photo_but_not_one_that_changed_its_class(fix):
    write_photos("cat/1.png", "cat/2.png", "cat/3.png", "dog/4.png", "dog/5.png")
    review("im", {0: "eel", 1: "eel", 2: DROP, 3: "dog"}, "verdicts.csv")
    Path("im/cat/1.png").rename("im/cat/tom.png")
    Path("im/cat/2.png").rename("im/dog/2.png")
    Path("im/dog").rename("im/hound")
    output = fix("im", "fixed", verdicts=None)
    right = {"eel/tom.png": 0, "hound/2.png": 1, "hound/4.png": 3, "hound/5.png": 4}
    assert read_photos("fixed") == right
    assert (
        "2 (cat/2.png, dog/4.png). For each, its sample has been given another label" in output.err
    )


def test_a_new_photo_does_not_take_the_verdict_on_its_name(fix):
    write_photos("cat/1.png", "cat/2.png", "dog/3.png")
    review("im", {0: DROP, 1: "dog"}, "verdicts.csv")
    Image.new("L", (2, 2), 9).save("im/cat/1.png")
    assert "skipped: 1 (cat/1.png)" in fix("im", "fixed", verdicts=None).err
    assert read_photos("fixed") == {"cat/1.png": 9, "dog/2.png": 1, "dog/3.png": 2}


@pytest.mark.parametrize("top", ["", "cat/", "all/train/"])
def test_a_photo_keeps_its_path_but_for_its_class_folder(fix, top):
    names = ["cat/shoot1/0.png", "cat/shoot2/0.png", "cat/cat/1.png", "dog/a.png", "dog/A.png"]
    write_photos(*(top + name for name in names))
    Path(f"im/{top}dog/broken.png").write_bytes(b"?")
    fix("im", "fixed", verdicts=f"sample,label\n{top}cat/shoot2/0.png,dog\n{top}cat/cat/1.png,dog")
    Path(f"fixed/{top}dog/broken.png").unlink()  # which shows that it was copied
    names[1:3] = "dog/shoot2/0.png", "dog/cat/1.png"
    assert read_photos("fixed") == {top + name: number for number, name in enumerate(names)}


def test_only_a_drop_leaves_a_photo_out(fix):
    names = ["train/cat/1.png", "train/dog/2.png", "test/3.png", "test/4.png", "test/5.png"]
    write_photos(*names)
    output = fix("im", "fixed", verdicts="sample,label,drop\ntest/3.png,dog,\ntest/5.png,,True")
    assert read_photos("fixed") == {names[0]: 0, names[1]: 1, "test/dog/3.png": 2, names[3]: 3}
    assert "1 (test/4.png)" in output.err


def test_a_class_that_one_split_lacks_gets_a_warning(fix):
    write_photos(
        *(f"{x}/{y}/{n}.png" for x in ("train", "valid") for y in ("cat", "eel") for n in "12")
    )
    output = fix("im", "same", verdicts="sample,label\nvalid/cat/1.png,eel")
    assert "lacks" not in output.err and "valid/cat/1.png is now valid/eel/1 (2).png" in output.err
    output = fix("im", "fixed", verdicts="sample,label\ntrain/cat/1.png,dog")
    assert "valid lacks dog" in output.err
    train, valid = (
        load_with_datasets("imagefolder", data_dir=f"fixed/{x}")["train"].features["label"]
        for x in ("train", "valid")
    )
    assert (train.str2int("eel"), valid.str2int("eel")) == (2, 1)


def test_files_without_class_folders_get_them_and_an_images_ending(fix):
    write_photos("a.happy", "day2/b.sad", "c.sad")
    write("y.csv", "sample,label\na.happy,cat\nday2/b.sad,dog\nc.sad,?\n")
    fix("im", "fixed", "--labels", "y.csv", verdicts="sample,label\nb.sad,cat")
    assert read_photos("fixed") == {"cat/a.happy.png": 0, "cat/day2/b.sad.png": 1, "c.sad": 2}


def test_a_list_of_labels_in_an_ambiguous_order_is_refused(fix):
    write_photos("1.png", "2.png", "10.png")
    write("y.txt", "cat\ndog\ncat\n")
    output = fix("im", "fixed", "--labels", "y.txt", verdicts="sample,label\n1.png,dog", status=2)
    assert "order" in output.err and not Path("fixed").exists()


def test_images_that_a_table_names_keep_their_paths_below_their_split(fix):
    write_photos("cat/x/1.png", "cat/y/1.png", "dog/x/1.png")
    rows = "im/cat/x/1.png,cat,train\nim/cat/y/1.png,cat,test\nim/dog/x/1.png,dog,train"
    write("t.csv", f"file,label,split\n{rows}")
    fix("t.csv", "fixed", verdicts="sample,label\nim/cat/x/1.png,eel")
    assert read_photos("fixed") == {
        "train/eel/x/1.png": 0,
        "test/cat/y/1.png": 1,
        "train/dog/x/1.png": 2,
    }


@pytest.mark.parametrize("name", ["..", "../out", "a/b", "..\\out", ".hidden"])
def test_no_class_leads_outside_the_folder(fix, name):
    write_photos("cat/1.png", "dog/2.png")
    fix("im", "deep/fixed", verdicts=f"sample,label\ncat/1.png,{name}")
    assert [path.name for path in Path("deep").iterdir()] == ["fixed"]
    assert sorted(x.count("/") for x in load_dataset("deep/fixed").names) == [1, 1]


@pytest.mark.parametrize(("out", "message"), [("im", "exists"), ("im/new", "among the samples")])
def test_an_output_folder_that_exists_or_is_inside_the_source_is_refused(fix, out, message):
    write_photos("cat/1.png", "dog/2.png")
    assert message in fix("im", out, verdicts="sample,label\ncat/1.png,dog", status=2).err


def test_an_interrupted_fix_leaves_no_folder(fix, monkeypatch):
    def copy_one(source, target):
        if source.name == "2.png":
            raise KeyboardInterrupt
        shutil.copyfile(source, target)

    write_photos("cat/1.png", "dog/2.png")
    monkeypatch.setattr(shutil, "copy2", copy_one)
    fix("im", "fixed", verdicts="sample,label\ncat/1.png,dog", status=130)
    assert sorted(path.name for path in Path().iterdir()) == ["im", "verdicts.csv"]
