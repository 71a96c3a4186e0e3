"""Computing one trial of a finished run again."""

import numpy as np
import pytest
from support.studies import KNN, RUN, table

from sgr_cli.common.errors import InputError
from sgr_cli.study.results.replay import replay


def test_a_replay_gives_each_methods_recorded_errors_or_refuses(sgr, study):
    sgr("run", study, "--set", KNN, "--set", "methods.robust_src={}")
    for row in table("trials").query("selected and split == 2 and noise > 0").itertuples():
        replayed = replay(RUN, row.method, 2)
        assert (replayed.predicted != replayed.y_test).sum() == row.errors
    for arguments, message in [
        (("sgrcc",), "Did you mean 'sgrc'"),
        (("src", 4), "splits 1 to 3"),
        (("src", 1, 0.3), "levels 0, 0.2"),
    ]:
        with pytest.raises(InputError, match=message):
            replay(RUN, *arguments)
    data = dict(np.load("digits.npz"))
    np.savez("digits.npz", X=data["X"] + 1, y=data["y"])
    with pytest.raises(InputError, match="data has changed"):
        replay(RUN, "src")
