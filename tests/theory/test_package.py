"""What `sgr_cli.theory` exports and imports."""

import subprocess
import sys

from sgr_cli import (
    theory,
)


def test_importing_the_classifiers_and_the_theory_loads_no_cvxpy():
    script = "import sys, sgr_cli; sgr_cli.SGRC; sgr_cli.theory.worst_distortion"
    script += "; print('cvxpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_the_package_offers_only_its_public_names():
    assert all(callable(getattr(theory, name)) for name in dir(theory))
    assert not hasattr(theory, "measure_distortion")
