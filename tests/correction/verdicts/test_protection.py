"""Nothing overwrites a file of verdicts: no other output, and no second review."""

from contextlib import nullcontext

import pytest
from support.verdicts import PETS

from sgr_cli.common.errors import InputError
from sgr_cli.correction.verdicts.protection import check_no_verdicts, lock_verdict_file
from sgr_cli.correction.verdicts.writing import VerdictFile


def test_the_lock_is_seen_whatever_the_temporary_folder_and_the_files_name(tmp_path):
    path, link = tmp_path / "v.csv", tmp_path / "link.csv"
    VerdictFile(path, PETS).save()
    link.symlink_to(path)
    with lock_verdict_file(path):
        assert (tmp_path / ".v.csv.lock").exists()
        with pytest.raises(InputError, match="Another `sgr review`"), lock_verdict_file(link):
            pass
        with pytest.raises(InputError, match="Another `sgr review`"):
            check_no_verdicts(path)
    check_no_verdicts(path)


@pytest.mark.parametrize(
    ("content", "holds_verdicts"),
    [
        ("sample,given,suggested\nc,dog,cat\n", False),
        ("sample,given,label,drop\nc,dog,,False\n", False),
        ("x,label\n1,dog\n", False),
        ("\0\1", False),
        ("Mine\nSample;given;Label\nc;dog;\nd;dog;cat\n", True),
        ("sample,given,drop\nc,dog,yes\n", True),
        ('sample,given,label\nc,dog,"cat\nd,dog,\n', True),
    ],
)
def test_an_output_that_holds_verdicts_is_refused(tmp_path, content, holds_verdicts):
    (tmp_path / "out.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match="holds verdicts") if holds_verdicts else nullcontext():
        check_no_verdicts(tmp_path / "out.csv")
