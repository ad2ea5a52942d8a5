"""Bias, variance and bounds without simulating. All of it describes unclipped estimates."""

from simstudy.theory._public import (
    Prediction,
    Region,
    Value,
    optimal_gap,
    predict,
    region,
    sweep_weights,
    variance_bound,
)

__all__ = ["Prediction", "Region", "Value", "optimal_gap", "predict", "region", "sweep_weights", "variance_bound"]
