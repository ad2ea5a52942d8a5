# @package _global_
# Rank the quantifiers on your own scores: add family.file=scores.csv.
defaults:
  - override /family: empirical
  - override /quantifiers: all

prevalence: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
n_test: [100, 500]
n_val: [250, 1000]
replications: 1000
theory: false   # it is for continuous scores
