"""Finding wrong labels. Several witnesses judge each sample without seeing its label."""

from sgr_cli.detection.annotators import Annotators
from sgr_cli.detection.detector import STEPS, Detection, detect, memory_needed
from sgr_cli.detection.evidence import Evidence, Votes
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.judgement import Judgement, judge

__all__ = [
    "STEPS",
    "Annotators",
    "Detection",
    "Evidence",
    "Graph",
    "Judgement",
    "Votes",
    "detect",
    "judge",
    "memory_needed",
]
