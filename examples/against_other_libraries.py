"""Race four methods of QuaPy and of mlquantify against ours, on the same draws. With both installed:

python examples/against_other_libraries.py
"""

import pandas as pd

import simstudy

METHODS = {"MS2": "counting", "ACC": "counting", "EMQ": "likelihood", "DyS": "matching"}  # with mlquantify's modules

quantifiers = {}
for method, module in METHODS.items():
    quantifiers[method] = {"_target_": f"simstudy.quantifiers.{method}"}
    quantifiers[f"{method} QuaPy"] = {"_target_": f"quapy.method.aggregative.{method}"}
    quantifiers[f"{method} mlquantify"] = {"_target_": f"mlquantify.{module}.{method}"}
study = simstudy.run_study(quantifiers=quantifiers, prevalence=[0.1, 0.5, 0.9], replications=50, figures=False)

estimates = study.to_frame().pivot(index=["prevalence", "replication"], columns="quantifier", values="estimate")
mse = study.summary.overall_mse.to_series()
rows = []
for method in METHODS:
    for library in ("QuaPy", "mlquantify"):
        theirs = f"{method} {library}"
        distances = (estimates[theirs] - estimates[method]).abs()
        rows.append([method, library, distances.mean(), distances.max(), mse[theirs] / mse[method]])
table = pd.DataFrame(rows, columns=["method", "library", "mean difference", "greatest", "their MSE over ours"])
print(table.to_string(index=False, float_format="{:.3g}".format))
