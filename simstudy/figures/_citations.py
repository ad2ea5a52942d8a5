"""The built-in quantifiers' names in full, and the works that a paper should cite for them."""

from typing import NamedTuple


class Work(NamedTuple):
    authors: str
    year: int | None
    title: str
    source: str

    @property
    def entry(self) -> str:
        year = f" ({self.year})" if self.year else ""
        return f"{self.authors}{year}. {self.title}. " + (f"{self.source}." if self.source else "")


WORKS = {
    "bella2010": Work(
        "Bella, Ferri, Hernández-Orallo and Ramírez-Quintana",
        2010,
        "Quantification via probability estimators",
        "IEEE International Conference on Data Mining, 737–742",
    ),
    "demsar2006": Work(
        "Demšar",
        2006,
        "Statistical comparisons of classifiers over multiple data sets",
        "Journal of Machine Learning Research, 7, 1–30",
    ),
    "forman2008": Work(
        "Forman",
        2008,
        "Quantifying counts and costs via classification",
        "Data Mining and Knowledge Discovery, 17(2), 164–206",
    ),
    "friedman2015": Work("Friedman", 2015, "Detecting and dealing with concept drift", "Technical report"),
    "gonzalez2013": Work(
        "González-Castro, Alaiz-Rodríguez and Alegre",
        2013,
        "Class distribution estimation based on the Hellinger distance",
        "Information Sciences, 218, 146–164",
    ),
    "holm1979": Work(
        "Holm",
        1979,
        "A simple sequentially rejective multiple test procedure",
        "Scandinavian Journal of Statistics, 6(2), 65–70",
    ),
    "kawakubo2016": Work(
        "Kawakubo, du Plessis and Sugiyama",
        2016,
        "Computationally efficient class-prior estimation under class balance change using energy distance",
        "IEICE Transactions on Information and Systems, 99(1), 176–186",
    ),
    "kloos2020": Work(
        "Kloos, Meertens, Scholtus and Karch",
        2020,
        "Comparing correction methods to reduce misclassification bias",
        "BNAIC/Benelearn 2020",
    ),
    "kloos2021": Work(
        "Kloos",
        2021,
        "A new generic method to improve machine learning applications in official statistics",
        "Statistical Journal of the IAOS, 37(4), 1181–1196",
    ),
    "kloos2022": Work(
        "Kloos, Meertens and Karch",
        2022,
        "UniLeiden at LeQua 2022: The first step in understanding the behaviour of the median sweep quantifier using "
        "continuous sweep",
        "CLEF 2022",
    ),
    "maletzke2019": Work(
        "Maletzke, dos Reis, Cherman and Batista",
        2019,
        "DyS: a framework for mixture models in quantification",
        "AAAI, 33, 4552–4560",
    ),
    "moreo2024": Work(
        "Moreo, González and del Coz",
        2024,
        "Kernel density estimation for multiclass quantification",
        "arXiv:2401.00490",
    ),
    "morris2019": Work(
        "Morris, White and Crowther",
        2019,
        "Using simulation studies to evaluate statistical methods",
        "Statistics in Medicine, 38, 2074–2102",
    ),
    "saerens2002": Work(
        "Saerens, Latinne and Decaestecker",
        2002,
        "Adjusting the outputs of a classifier to new a priori probabilities: a simple procedure",
        "Neural Computation, 14(1), 21–41",
    ),
    "simstudy": Work("The simstudy contributors", None, "simstudy: Monte Carlo studies of quantifiers", "Software"),
    "vaz2019": Work(
        "Vaz, Izbicki and Stern",
        2019,
        "Quantification under prior probability shift: the ratio estimator and its extensions",
        "Journal of Machine Learning Research, 20(79), 1–33",
    ),
}
# By the name of its class, a quantifier's name in full and then the keys of its works.
METHODS = {
    "CC": ("Classify and Count", "forman2008"),
    "TAC": ("Adjusted Count at a fixed threshold", "forman2008"),
    "TX": ("Adjusted Count where the two error rates are equal", "forman2008"),
    "TMAX": ("Adjusted Count at the greatest gap", "forman2008"),
    "T50": ("Adjusted Count at a true positive rate of one half", "forman2008"),
    "MS": ("Median Sweep", "forman2008", "kloos2022"),
    "MSAll": ("Median Sweep over all validation scores", "forman2008"),
    "MS2": ("Median Sweep over the validation scores with a wide gap", "forman2008"),
    "CS": ("Continuous Sweep", "kloos2022"),
    "SCS": ("Simplified Continuous Sweep", "kloos2022"),
    "OWS": ("Optimally Weighted Sweep", "vaz2019", "simstudy"),
    "PCC": ("Probabilistic Classify and Count", "bella2010"),
    "PACC": ("Probabilistic Adjusted Count", "bella2010"),
    "SLD": ("expectation maximisation of the prior", "saerens2002"),
    "ML": ("maximum likelihood on class densities", "simstudy"),
    "KDEy": ("maximum likelihood on kernel densities", "moreo2024"),
    "DyS": ("histogram matching", "maletzke2019"),
    "HDy": ("the median of histogram matches on 10 to 110 bins", "gonzalez2013"),
    "Calibration": ("the calibration estimator", "kloos2020"),
    "Mixed": ("the mixed estimator", "kloos2021"),
    "FM": ("Friedman's method", "friedman2015"),
    "SORD": ("Sample Ordinal Distance", "maletzke2019"),
    "FMM": ("Forman's mixture model", "forman2008"),
    "EDy": ("matching by energy distance", "kawakubo2016"),
}
_OF_MANY_CLASSES = {
    "ACC": ("Adjusted Classify and Count", "forman2008"),
    "OneVsRest": ("a binary quantifier on each class against the rest", "forman2008"),
}
# What tells apart the sweeps whose names do not.
DEFINITIONS = {
    "MS": "takes the median of the adjusted counts at the test scores",
    "MS2": "takes the median of the adjusted counts at the validation scores",
    "CS": "averages the adjusted count over thresholds, weighted by the density of the test scores",
    "SCS": "averages the adjusted count over thresholds, with equal weights",
}


def method_of(target: str) -> tuple[str, ...]:
    """Return a built-in's entry in `METHODS`, and nothing for a user's own quantifier."""
    package, _, name = target.rpartition(".")
    if package == "simstudy.multiclass":
        return (METHODS | _OF_MANY_CLASSES)[name]
    return METHODS.get(name, ()) if package == "simstudy.quantifiers" else ()
