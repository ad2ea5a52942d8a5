# @package _global_
# Median Sweep against Continuous Sweep over a fine grid of AUC and prevalence.
defaults:
  - override /family: binormal
  - override /quantifiers: leading

family:
  auc: [0.7, 0.72, 0.74, 0.76, 0.78, 0.8, 0.82, 0.84, 0.86, 0.88, 0.9, 0.92, 0.94, 0.96, 0.98]
prevalence: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65,
             0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1]
n_test: 250
replications: 1000
figures:
  include: [surfaces, wins]
  measures: [bias, mse, mse_ratio]
