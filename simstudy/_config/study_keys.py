"""The schema of a study's config."""

from dataclasses import dataclass
from typing import Any

Factor = float | list[float] | dict[str, Any] | None  # values, a tie, or not set


@dataclass
class StudyKeys:
    """Every key. The defaults are in ``conf/config.yaml``."""

    prevalence: Any  # shares of positives or, with many classes, vectors of shares
    n_test: int | list[int]
    n_val: int | list[int]
    val_prevalence: Any
    replications: int
    seed: int
    sampling: str
    quantifiers: dict[str, Any]
    cluster: dict[str, Any]
    clip: bool
    theory: bool
    figures: bool | dict[str, Any]
    dry_run: bool
    family: dict[str, Any] | None = None  # of the scenario `scores`
    scenario: dict[str, Any] | None = None
    val_sampling: str = "fixed"
    drift_pos: Factor = None
    drift_neg: Factor = None
    label_noise: Factor = None
    temperature: Factor = None
    round_to: Factor = None
    intervals: float | bool | None = None
    baseline: str | None = None
    output: str | None = None
    control_variates: bool = False
    precision: float | None = None
    parts: int | None = None
    part: int | None = None
