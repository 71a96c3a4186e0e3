"""Prints the lowest version of each dependency that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["cluster"], *extras["embed"]]
    print(*(re.sub(r"(\[.*\])?>=([\d.]+).*", r"==\2", each) for each in declared))
