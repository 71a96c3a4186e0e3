"""Prints the lowest version of each dependency that pyproject.toml allows, for `make test-lowest`.

The extra `embed` is left out, since its lowest PyTorch is a download of several gigabytes.
"""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["cluster"]]
    print(*(re.sub(r"(\[.*\])?>=([\d.]+).*", r"==\2", each) for each in declared))
