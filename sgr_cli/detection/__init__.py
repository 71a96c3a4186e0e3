"""Finding wrong labels. Several witnesses judge each sample without seeing its label."""

from sgr_cli.detection.annotators import Annotators
from sgr_cli.detection.detector import STEPS, Detection, detect, memory_needed
from sgr_cli.detection.evidence import Evidence, Votes
from sgr_cli.detection.graph import Graph

__all__ = [
    "STEPS",
    "Annotators",
    "Detection",
    "Evidence",
    "Graph",
    "Votes",
    "detect",
    "memory_needed",
]
