"""Figures, tables and HTML pages, made from the results of a study or of an audit.

A study is a `Run`, or a `Sweep` with one run for each of its points. Its results pass through:

1. `aggregation`, which averages the trials over the splits. `display` and `descriptions` supply
   the names, number formats and captions.
2. `score_tables` and `comparison_tables`, which build a `result_table.ResultTable`;
   `curve_figures` (drawn by `panels`) and `comparison_figures`, which `rendering` turns into
   files; and `findings`, which sums up the study in sentences.
3. `study_page` and `index_page`, which collect all that `sgr plot` writes.

`explain_page` is the page of `sgr explain`. Only the figures import matplotlib, so that `sgr run`
can print its tables without it.
"""
