"""What a report says of a method, and the works that several parts of simstudy cite."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from simstudy._utils.errors import InputError


@dataclass(frozen=True)
class Work:
    """A work that the report's methods section cites.

    Parameters
    ----------
    authors : str
        Their surnames, as in "Kloos, Meertens and Karch".
    year : int or None
    title : str
    source : str, optional
        The journal or the conference, with the pages.

    References
    ----------
    The manual, ``docs/guides/extending.md``.

    Examples
    --------
    >>> from simstudy.quantifiers import Work
    >>> Work("Friedman", 2015, "Detecting and dealing with concept drift", "Technical report").entry
    'Friedman (2015). Detecting and dealing with concept drift. Technical report.'
    """

    authors: str
    year: int | None
    title: str
    source: str = ""

    def __post_init__(self) -> None:
        has_texts = all(isinstance(text, str) for text in (self.authors, self.title, self.source))
        if not has_texts or not isinstance(self.year, int | None):
            raise InputError(f"{self!r:.80} is not allowed. Give the authors as text, a whole year, and a title.")

    @property
    def entry(self) -> str:
        """Its line in a list of references."""
        year = f" ({self.year})" if self.year else ""
        return " ".join(f"{part.removesuffix('.')}." for part in (self.authors + year, self.title, self.source) if part)


@dataclass(frozen=True)
class Description:
    """How the report's methods section names a quantifier. Set it as ``description`` in the body of the class.

    Parameters
    ----------
    title : str
        The method's name in full.
    works : list of Work, optional
        What to cite for it.
    definition : str, optional
        What it does, in words that follow its name, as in "takes the median of the adjusted counts".

    References
    ----------
    The manual, ``docs/guides/extending.md``.

    Examples
    --------
    >>> from simstudy.quantifiers import MS
    >>> MS.description.title
    'Median Sweep'
    """

    title: str
    works: Sequence[Work] = ()
    definition: str = ""

    def __post_init__(self) -> None:
        has_works = isinstance(self.works, list | tuple) and all(isinstance(work, Work) for work in self.works)
        if not (has_works and isinstance(self.title, str) and isinstance(self.definition, str)):
            raise InputError(f"{self!r:.80} is not allowed. Give a title, a list of Work, and perhaps a definition.")
        object.__setattr__(self, "works", tuple(self.works))


def citation_keys(works: Iterable[Work]) -> dict[Work, str]:
    """Give each work a key of plain letters and digits, such as forman2008."""
    keys: dict[Work, str] = {}
    for work in dict.fromkeys(works):
        authors = unicodedata.normalize("NFKD", work.authors).encode("ascii", "ignore").decode().lower()
        key = "".join(re.findall("[a-z]+", authors.removeprefix("the "))[:1] or "work") + str(work.year or "")
        while key in keys.values():
            key += "b"
        keys[work] = key
    return keys


ANGELOPOULOS_2023 = Work(
    "Angelopoulos, Duchi and Zrnic", 2023, "PPI++: efficient prediction-powered inference", "arXiv:2311.01453"
)
BELLA_2010 = Work(
    "Bella, Ferri, Hernández-Orallo and Ramírez-Quintana",
    2010,
    "Quantification via probability estimators",
    "IEEE International Conference on Data Mining, 737–742",
)
DEMSAR_2006 = Work(
    "Demšar",
    2006,
    "Statistical comparisons of classifiers over multiple data sets",
    "Journal of Machine Learning Research, 7, 1–30",
)
FORMAN_2008 = Work(
    "Forman",
    2008,
    "Quantifying counts and costs via classification",
    "Data Mining and Knowledge Discovery, 17(2), 164–206",
)
FRIEDMAN_2015 = Work("Friedman", 2015, "Detecting and dealing with concept drift", "Technical report")
GONZALEZ_2013 = Work(
    "González-Castro, Alaiz-Rodríguez and Alegre",
    2013,
    "Class distribution estimation based on the Hellinger distance",
    "Information Sciences, 218, 146–164",
)
HOLM_1979 = Work(
    "Holm",
    1979,
    "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics, 6(2), 65–70",
)
KAWAKUBO_2016 = Work(
    "Kawakubo, du Plessis and Sugiyama",
    2016,
    "Computationally efficient class-prior estimation under class balance change using energy distance",
    "IEICE Transactions on Information and Systems, 99(1), 176–186",
)
KLOOS_2020 = Work(
    "Kloos, Meertens, Scholtus and Karch",
    2020,
    "Comparing correction methods to reduce misclassification bias",
    "BNAIC/Benelearn 2020",
)
KLOOS_2021 = Work(
    "Kloos",
    2021,
    "A new generic method to improve machine learning applications in official statistics",
    "Statistical Journal of the IAOS, 37(4), 1181–1196",
)
KLOOS_2022 = Work(
    "Kloos, Meertens and Karch",
    2022,
    "UniLeiden at LeQua 2022: The first step in understanding the behaviour of the median sweep quantifier using "
    "continuous sweep",
    "CLEF 2022",
)
KLOOS_2023 = Work(
    "Kloos, Karch, Meertens, Scholtus and de Rooij",
    2023,
    "Continuous Sweep for binary quantification learning",
    "arXiv:2308.08387",
)
MALETZKE_2019 = Work(
    "Maletzke, dos Reis, Cherman and Batista",
    2019,
    "DyS: a framework for mixture models in quantification",
    "AAAI, 33, 4552–4560",
)
MOREO_2021 = Work(
    "Moreo and Sebastiani",
    2021,
    'Re-assessing the "classify and count" quantification method',
    "European Conference on Information Retrieval, 75–91",
)
MOREO_2024 = Work(
    "Moreo, González and del Coz", 2024, "Kernel density estimation for multiclass quantification", "arXiv:2401.00490"
)
MORRIS_2019 = Work(
    "Morris, White and Crowther",
    2019,
    "Using simulation studies to evaluate statistical methods",
    "Statistics in Medicine, 38, 2074–2102",
)
SAERENS_2002 = Work(
    "Saerens, Latinne and Decaestecker",
    2002,
    "Adjusting the outputs of a classifier to new a priori probabilities: a simple procedure",
    "Neural Computation, 14(1), 21–41",
)
SIMSTUDY = Work("The simstudy contributors", None, "simstudy: Monte Carlo studies of quantifiers", "Software")
VAZ_2019 = Work(
    "Vaz, Izbicki and Stern",
    2019,
    "Quantification under prior probability shift: the ratio estimator and its extensions",
    "Journal of Machine Learning Research, 20(79), 1–33",
)
