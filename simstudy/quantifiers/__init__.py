"""Quantifiers: scores in, an estimate of the share of positives out."""

from simstudy.quantifiers._averages import OWS, PACC, PCC
from simstudy.quantifiers._base import Quantifier, QuantifierWarning
from simstudy.quantifiers._continuous_sweeps import CS, SCS
from simstudy.quantifiers._counting import CC, TAC, Calibration, Mixed
from simstudy.quantifiers._histograms import DyS, HDy
from simstudy.quantifiers._likelihood import ML, SLD
from simstudy.quantifiers._median_sweeps import MS, MS2, MSAll
from simstudy.quantifiers._policies import T50, TMAX, TX, evaluate_thresholds

AC = ACC = TAC

__all__ = [
    "AC",
    "ACC",
    "CC",
    "CS",
    "ML",
    "MS",
    "MS2",
    "OWS",
    "PACC",
    "PCC",
    "SCS",
    "SLD",
    "T50",
    "TAC",
    "TMAX",
    "TX",
    "Calibration",
    "DyS",
    "HDy",
    "MSAll",
    "Mixed",
    "Quantifier",
    "QuantifierWarning",
    "evaluate_thresholds",
]
