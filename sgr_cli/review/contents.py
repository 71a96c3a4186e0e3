"""A sample's content, as text that a person can read."""

from itertools import islice

from scipy import sparse

from sgr_cli.datasets.dataset import Dataset, format_cell, format_row

_MOST_COLUMNS = 300
_MOST_VALUES = 20  # of a vector, whose numbers have no names and tell a person little
_LONGEST_VALUE = 30  # in characters. A longer cell needs the room of a text
_N_ROWS_MEASURED = 20


def text_columns(dataset: Dataset) -> list[str]:
    names = {name for name, role in dataset.roles.items() if role == "text"}
    for row in range(min(len(dataset), _N_ROWS_MEASURED)):
        names |= {name for name, x in _context(dataset, row).items() if len(x) > _LONGEST_VALUE}
    return [name for name in cells_of(dataset, 0) if name in names]


def cells_of(dataset: Dataset, row: int) -> dict[str, str]:
    """A vector is shown only where there is nothing else."""
    cells = _context(dataset, row)
    features = format_row(dataset, row)
    cells |= {name: x for name, x in features.items() if dataset.roles[name] != "vector"}
    if cells or dataset.pictures is not None:
        return dict(islice(cells.items(), _MOST_COLUMNS))
    values = dataset.data[[row]][:, :_MOST_VALUES]
    values = values.toarray() if sparse.issparse(values) else values
    return {f"feature {column}": f"{value:.4g}" for column, value in enumerate(values[0])}


def _is_legible(dataset: Dataset) -> bool:
    """Whether the samples are rows of a table with more than vectors in them."""
    return dataset.is_table and any(dataset.roles[name] != "vector" for name in dataset.content)


def _context(dataset: Dataset, row: int) -> dict[str, str]:
    """Cells that are no features and still help a person.

    These are the sample's group and, where the features are images or vectors, what stands beside
    them: a caption, or the text that was embedded.
    """
    table, rows, roles = dataset.origin.table, dataset.origin.rows, dataset.roles
    if table is None or rows is None:
        return {}
    shown = ("group",) if _is_legible(dataset) else ("group", "dropped")
    cells = {}
    for column, (name, role) in enumerate(roles.items()):
        if role in shown and not table.is_nested(column):
            value = table.columns[column][int(rows[row])].as_py()
            cells[name] = "" if value is None else format_cell(value)
    return cells
