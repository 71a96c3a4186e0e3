"""Finding wrong labels. Several witnesses judge each sample without seeing its label.

The steps, in order: `copies` lets near copies speak with one voice, `witnesses` turn the other
samples' labels into votes, `panel` combines the votes, and `judgement` gives the verdict.
"""

from sgr_cli.detection.judgement import STEPS, Judgement, judge, memory_needed

__all__ = ["STEPS", "Judgement", "judge", "memory_needed"]
