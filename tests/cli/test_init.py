"""`sgr init`."""

from pathlib import Path

import pytest

from sgr_cli.cli.init import shipped_configs
from sgr_cli.study.config.loading import load_config
from sgr_cli.study.methods import read_methods


@pytest.mark.parametrize("name", shipped_configs())
def test_init_writes_a_valid_config_and_never_overwrites(sgr, name):
    sgr("init", name)
    path = Path(f"{name}.yaml")
    assert load_config(path).name == name
    for method in read_methods(load_config(path)):
        method.check()
    path.write_text("mine")
    assert "already exists" in sgr("init", name, status=2).err
    assert path.read_text() == "mine"


def test_a_mistyped_study_or_folder_is_named_in_the_error(sgr):
    assert "Choose from: agnews, " in sgr("init", "demmo", status=2).err
    assert "No such folder: resluts" in sgr("plot", "resluts", status=2).err
