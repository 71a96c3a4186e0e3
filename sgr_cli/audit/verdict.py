"""What an audit can learn from a person: their verdict on one sample."""

from dataclasses import dataclass

RANDOM = "random"


@dataclass(frozen=True)
class Verdict:
    """What a person said of one sample. With neither a label nor `drop`, they skipped it."""

    row: int
    given: str | None  # the label that was judged, or None for an unlabelled sample
    label: str | None = None
    drop: bool = False
    picked: str = ""  # RANDOM for a random draw

    @property
    def settled(self) -> bool:
        return self.drop or self.label is not None

    @property
    def corrects(self) -> bool:
        """Whether the given label was found wrong. So is one dropped without being confirmed."""
        return self.settled and self.given is not None and self.label != self.given
