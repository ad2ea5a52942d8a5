"""A summary of many classes in the two forms that have one value per cell: over all classes, or class by class.

A summary of two classes passes through both unchanged.
"""

import xarray as xr

from simstudy._design.factors import CATEGORY


def has_classes(summary: xr.Dataset) -> bool:
    """A binary study may have a factor of the same name."""
    return "classes" in summary.attrs and CATEGORY in summary.dims


def over_classes(summary: xr.Dataset) -> xr.Dataset:
    """Average over the classes. Their biases sum to 0, so the squares of those take their place.

    The mean of the classes' standard errors is an upper bound for that of their mean.
    """
    if not has_classes(summary):
        return summary
    variables = {str(name): own for name, own in summary.data_vars.variables.items() if CATEGORY in own.dims}
    variables.pop("bias_theory", None)
    if "bias" in variables:
        variables["squared_bias"] = variables.pop("bias") ** 2
    variables.pop("bias_mcse", None)
    means = {name: own.mean(CATEGORY, skipna=False) for name, own in variables.items()}
    return summary.drop_dims(CATEGORY).assign(means)


def class_by_class(summary: xr.Dataset) -> xr.Dataset:
    """Make the class a factor like any other. Only the measures that run along it may be shown of the result."""
    if not has_classes(summary):
        return summary
    of_cells = [name for name, own in summary.items() if CATEGORY not in own.dims and own.ndim > 1]
    classes = {CATEGORY: summary.sizes[CATEGORY]}
    return summary.assign(
        {name: summary.variables[name].set_dims({**summary[name].sizes, **classes}) for name in of_cells}
    )
