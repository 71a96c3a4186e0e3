"""Reading data sets: built in, from files, or from a caller's arrays."""

from sgr_cli.datasets.python_api import as_dataset, load_dataset
from sgr_cli.datasets.reading import read_dataset, read_labels, read_samples

__all__ = ["as_dataset", "load_dataset", "read_dataset", "read_labels", "read_samples"]
