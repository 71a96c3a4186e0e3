"""Places in the checkout."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
# What users stored with each release. These files are never edited.
STORED_FORMATS = ROOT / "tests" / "formats"
