# @package _global_
# Median Sweep against Continuous Sweep on 528 cells of beta scores.
defaults:
  - override /family: beta
  - override /quantifiers: sweeps

family:
  pos: {a: [3, 4, 6, 9], b: 2}
  neg: {a: 2, b: [3, 4, 6, 9]}
prevalence: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
n_test: [100, 250, 1000]
n_val: 1000
val_prevalence: 0.5
replications: 2000
