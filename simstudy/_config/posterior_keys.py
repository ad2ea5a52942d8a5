"""``scenario=gaussian`` and ``scenario=posteriors``, which always give a posterior for each class."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from simstudy._config.factor_keys import Factor, factor_of
from simstudy._config.keys import Text, asking_for, number
from simstudy._config.scenario_keys import ScenarioKeys
from simstudy._config.schema import StudyConfig
from simstudy._design.scenario import Scenario
from simstudy._io.posterior_files import PosteriorFormat
from simstudy._scenarios.dealt_posteriors import PosteriorFileScenario
from simstudy._scenarios.gaussian import GaussianScenario
from simstudy._scenarios.items import Items
from simstudy.multiclass._checks import MAX_CLASSES

ClassCount = Annotated[int, number("one whole number from 2, and sweep others with --multirun", MAX_CLASSES, ge=2)]
_Separation = Annotated[float, number("a number from 0 to 20", ge=0, le=20)]  # past that, posteriors underflow to 0


class GaussianKeys(ScenarioKeys):
    default_set = "multiclass"

    classes: ClassCount = 3
    separation: Annotated[Factor, factor_of(_Separation), Field(1.5)]

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        return GaussianScenario({}, study.sampling, classes=tuple(range(self.classes)))


class PosteriorFileKeys(ScenarioKeys):
    default_set = "multiclass"
    reads_file = True

    file: Annotated[Text | pd.DataFrame, asking_for("one file or, from Python, a DataFrame with a column label")]
    label_column: Text = PosteriorFormat.label_column
    encoding: Text = PosteriorFormat.encoding

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        if isinstance(copy, PosteriorFileScenario):
            return replace(copy, sampling=study.sampling)
        source: Any = Path(self.file).expanduser() if isinstance(self.file, str) else self.file
        classes, posteriors, labels = PosteriorFormat(self.label_column, self.encoding).labelled(source)
        items = Items(np.ascontiguousarray(posteriors.T), labels)
        return PosteriorFileScenario({}, study.sampling, items.digest(), items, classes=classes)
