"""Write a run's folder, and read it back.

- What goes in: `summary.py` selects settings and builds tables from the trials, with the tests of
  `comparisons.py` and `ranks.py` and the notice of `grid_edges.py`. `writing.py` puts it together.
- The formats: `tables.py` for the CSV files, and `manifest.py` for manifest.json.
- What protects a folder: `checkpoint.py` keeps the lock and the saved trials, `extending.py`
  refuses a study that would drop finished trials, and `folder.py` and `plot_files.py` replace only
  files that are still as sgr wrote them.
- The way back: `reading.py` gives a `Run` or a `Sweep`, and `replay.py` computes one trial again.
"""
