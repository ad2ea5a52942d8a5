"""Export a study's draws, compute PACC on them in R, and let its estimates join the study. With R installed:

python examples/in_r/round_trip.py
"""

import subprocess
from pathlib import Path

import xarray as xr

import simstudy
from simstudy import figures
from simstudy.quantifiers import MS, PACC

FOLDER = Path("outputs/in_r")
SETTINGS = {"prevalence": [0.1, 0.3, 0.5], "n_test": [100, 250], "n_val": 400, "replications": 100, "output": FOLDER}

ours = {"MS": MS(), "PACC": PACC()}
draws = simstudy.run_study(quantifiers=ours, figures=False, **SETTINGS).export_draws(FOLDER / "draws.csv")
subprocess.run(["Rscript", Path(__file__).with_name("pacc.R"), draws, FOLDER / "from_r.csv"], check=True)
study = simstudy.run_study(quantifiers=ours | {"PACC in R": {"estimates": FOLDER / "from_r.csv"}}, **SETTINGS)

print(figures.table(study).to_markdown())
simulated = study.summary[[name for name in study.summary if not name.endswith("_theory")]]
here, in_r = (simulated.sel(quantifier=label, drop=True) for label in ("PACC", "PACC in R"))
xr.testing.assert_allclose(here, in_r, rtol=1e-9, atol=1e-12)
print("PACC in R has the summary of PACC.")
