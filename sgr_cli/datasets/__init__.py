"""Reading a data set: built in, from files, or from a caller's arrays.

Every way in (`reading` for commands and configs, `python_api` for Python) takes a `DataSection`
from `options`, and returns the `Dataset` of `dataset`.

1. `builtin` fetches a built-in name's file, and `parts` finds the files of a source.
2. `formats` reads them into a `Table`, whose columns `tables` gives roles and parses. Other
   sources are read by `arrays` or `images`.
3. `labels` adds a separate file of labels, whose rows `join` and `names` match to the samples,
   and sets apart the labels that are not classes.

`digests` and `fingerprints` recognise the same data again.
"""

from sgr_cli.datasets.python_api import as_dataset, load_dataset
from sgr_cli.datasets.reading import read_dataset, read_labels, read_samples

__all__ = ["as_dataset", "load_dataset", "read_dataset", "read_labels", "read_samples"]
