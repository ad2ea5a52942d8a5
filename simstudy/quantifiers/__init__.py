"""Quantifiers: scores in, an estimate of the share of positives out."""

from simstudy._utils.citations import Description, Work
from simstudy.quantifiers._averages import OWS, PACC, PCC
from simstudy.quantifiers._base import QuantifierWarning
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._continuous_sweeps import CS, SCS
from simstudy.quantifiers._counting import CC, FM, TAC, Calibration, Mixed
from simstudy.quantifiers._histograms import DyS, HDy
from simstudy.quantifiers._likelihood import ML, SLD, KDEy
from simstudy.quantifiers._matching import FMM, SORD, EDy
from simstudy.quantifiers._median_sweeps import MS, MS2, MSAll
from simstudy.quantifiers._policies import T50, TMAX, TX, evaluate_thresholds
from simstudy.quantifiers._ppi import PPI
from simstudy.quantifiers._sweep import Sweep
from simstudy.quantifiers._tuned import Tuned
from simstudy.quantifiers._weighted_sweep import WeightedSweep

AC = ACC = BBSE = TAC
EMQ = SLD
SMM = PACC

__all__ = [
    "AC",
    "ACC",
    "BBSE",
    "CC",
    "CS",
    "EMQ",
    "FM",
    "FMM",
    "ML",
    "MS",
    "MS2",
    "OWS",
    "PACC",
    "PCC",
    "PPI",
    "SCS",
    "SLD",
    "SMM",
    "SORD",
    "T50",
    "TAC",
    "TMAX",
    "TX",
    "Calibration",
    "Description",
    "DyS",
    "EDy",
    "HDy",
    "KDEy",
    "MSAll",
    "Mixed",
    "Quantifier",
    "QuantifierWarning",
    "Sweep",
    "Tuned",
    "WeightedSweep",
    "Work",
    "evaluate_thresholds",
]
