"""What a user gets: the wheel, and the committed results."""

import os
import subprocess
import sys
import zipfile

from support.paths import ROOT
from support.studies import csv_bytes


def test_the_papers_study_gives_the_committed_csvs(sgr, real_data, monkeypatch):
    monkeypatch.setenv("SGR_DATA_DIR", str(real_data("Yale_64x64.mat").parent))
    sgr("run", ROOT / "configs" / "yale.yaml", "--jobs", 1)
    assert csv_bytes("results/yale") == csv_bytes(ROOT / "results" / "yale")


def test_the_wheel_holds_the_configs_and_templates(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import sgr_cli; print(sgr_cli.__file__)").startswith(str(tmp_path))
    python("-m", "sgr_cli", "init", "demo")
    python("-m", "sgr_cli", "run", "demo.yaml", "--set", "methods={svm: {}}")
    python("-m", "sgr_cli", "plot", "results/")
    assert "svm" in (tmp_path / "results/demo/report.html").read_text("utf-8")
