"""What a run shows of itself while it goes."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Snapshot:
    done: int
    total: float  # infinite where only time or the space bounds the run
    trainings: int  # finished since this driver started; reused results are not among them
    running: list[float] = field(default_factory=list)  # how far each running trial is
    best: tuple[str, float] | None = None
    metric: str = "accuracy"
