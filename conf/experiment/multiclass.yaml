# @package _global_
# Three normal classes, with shares from all over the simplex and posteriors that may be overconfident.
defaults:
  - override /scenario: gaussian
  - override /quantifiers: multiclass

scenario:
  separation: [1, 1.5, 2, 2.5]
temperature: [0.5, 1]
prevalence: uniform
n_test: 500
n_val: 1000
replications: 1000
