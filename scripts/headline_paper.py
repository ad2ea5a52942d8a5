"""Make the exhibits of a paper on Median Sweep against Continuous Sweep, from the built-in experiments.

    python scripts/headline_paper.py [FOLDER] [--gallery]

FOLDER, by default outputs/headline_paper, gets exhibits.tex with its figures and tables. The studies go to outputs/ and
take a minute or two on two cores; a second run reuses them. --gallery also renews the manual's pictures.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

import simstudy
from simstudy import Study, figures
from simstudy._config.figure_options import FigureOptions
from simstudy.families import Beta
from simstudy.figures._exhibits import filed
from simstudy.figures._report.contents import Contents
from simstudy.figures._report.tex_document import exhibits_tex

Exhibits = dict[str, Figure | figures.Table]  # by the name of the file
GALLERY = Path(__file__).parents[1] / "docs" / "images" / "gallery"
SWEEPS = ["MS", "CS", "SCS"]


def who_wins(study: Study) -> Exhibits:
    return {
        "headline": figures.surface(study, "mse_ratio"),
        "bias": figures.surface(study, "bias"),
        "wins": figures.wins(study, quantifiers=["CS", "SCS"]),
    }


def by_how_much_and_why(study: Study) -> Exhibits:
    classes = {"pos_a": 4, "neg_b": 4}
    return {
        "ratios": figures.curves(study, "mse_ratio", quantifiers=[*SWEEPS, "TAC"], **classes),
        "every_cell": figures.nested_loop(study, "mse_ratio", quantifiers=["CS", "SCS"]),
        "theory": figures.theory_curves(study, "variance", quantifiers=[*SWEEPS, "TAC"], n_test=250, **classes),
        "weights": figures.threshold_weights(Beta(4, 2), Beta(2, 4), n_val=1000, quantifiers=SWEEPS),
        "comparison": figures.table(study, ["relative_mse", "abs_bias", "rmse", "rank", "beats", "ties", "loses"]),
        "ratio_by_size": figures.table(study, "relative_mse", by="n_test"),
    }


def with_another_gap(study: Study) -> Exhibits:
    return {"gap": figures.curves(study, "mse", x="min_gap", facets=["n_test"], prevalence=0.3)}


def under_drift(study: Study) -> Exhibits:
    return {"drift": figures.surface(study, "bias", x="drift_pos", y="drift_neg", prevalence=0.5)}


def among_all(study: Study) -> Exhibits:
    return {
        "ranks": figures.mean_ranks(study),
        "all_quantifiers": figures.table(study, ["relative_mse", "rmse", "rank"]),
    }


PARTS: dict[str, Callable[[Study], Exhibits]] = {  # by experiment
    "auc_grid": who_wins,
    "beta_grid": by_how_much_and_why,
    "gap_tuning": with_another_gap,
    "drift": under_drift,
    "all_quantifiers": among_all,
}


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def make_paper(folder: Path, renew_gallery: bool = False, **settings: object) -> None:
    """`settings` apply to every study."""
    parts = []
    for experiment, exhibits_of in PARTS.items():
        study = simstudy.run_study(experiment, figures=False, theory=experiment == "beta_grid", **settings)
        parts.append(Contents(study, FigureOptions(), left_out={}, problems=[]))
        for name, exhibit in exhibits_of(study).items():
            for path, content in filed(name, exhibit, parts[-1]).items():
                write(folder / path, content)
            if renew_gallery and isinstance(exhibit, Figure):
                GALLERY.mkdir(exist_ok=True)
                exhibit.savefig(GALLERY / f"{name}.png", dpi=150)
    write(folder / "exhibits.tex", exhibits_tex(parts).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("outputs/headline_paper"))
    parser.add_argument("--gallery", action="store_true")
    arguments = parser.parse_args()
    make_paper(arguments.folder, arguments.gallery)
    print(f"In {arguments.folder}, run pdflatex exhibits.tex twice.")
