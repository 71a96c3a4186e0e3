"""Moved to features/prepared.py."""

from sgr_cli.features.prepared import LabelledData, read_labelled, rows_digest

__all__ = ["LabelledData", "read_labelled", "rows_digest"]
