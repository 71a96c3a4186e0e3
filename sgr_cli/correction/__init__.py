"""Files of verdicts, and the corrected data that they give."""
