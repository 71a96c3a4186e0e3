"""Finding wrong labels. `detector.py` has the model and its stages."""

from sgr_cli.detection.annotators import Annotators
from sgr_cli.detection.detector import STEPS, Detection, detect, memory_needed
from sgr_cli.detection.evidence import Observations, Votes
from sgr_cli.detection.graph import Graph
from sgr_cli.detection.trusted import TrustedBound

__all__ = [
    "STEPS",
    "Annotators",
    "Detection",
    "Graph",
    "Observations",
    "TrustedBound",
    "Votes",
    "detect",
    "memory_needed",
]
