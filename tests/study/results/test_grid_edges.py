"""The notice that a best setting lies at the edge of its grid."""

import pytest
from support.studies import manifest, sets, table


@pytest.mark.parametrize(
    ("grid", "notice"),
    [
        ("[1, 2, 15]", "largest n_neighbors, 15"),
        ("[15, 70, 80]", "smallest n_neighbors, 15"),
        ("[1, 15, 80]", None),
        ("[70, 80]", None),  # they tie
    ],
)
def test_a_best_setting_at_the_edge_of_its_grid_gives_a_notice(sgr, patients, grid, notice):
    changes = f"methods.spy.n_neighbors={grid}", "selection=test", "splits.count=5"
    output = sgr("run", "patients.yaml", *sets(*changes)).err
    assert ("edge of its grid" in output) == bool(notice) == bool(manifest()["notices"])
    assert not notice or notice in output


def test_an_edge_with_no_valid_value_beyond_it_gives_no_notice(sgr, study):
    nearest = "methods={k: {type: sklearn.neighbors.KNeighborsClassifier, n_neighbors: [1, 20]}}"
    assert "edge" not in sgr("run", study, "--set", nearest).err
    assert set(table("summary")["params"]) == {'{"n_neighbors": 1}'}
