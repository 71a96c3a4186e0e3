"""Digests of features."""

from support.features import mixed_table, wide_sparse

from sgr_cli.datasets.digests import rows_digest


def test_the_digest_of_rows_depends_on_every_column():
    table, matrix = mixed_table().dropna(), wide_sparse()
    changed = [table.assign(**{name: table[name].array[::-1]}) for name in table]
    digests = [rows_digest(rows) for rows in (table, *changed, matrix, 2 * matrix)]
    assert len(set(digests)) == len(digests)
    assert rows_digest(mixed_table().dropna()) == digests[0]
