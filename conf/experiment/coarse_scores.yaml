# @package _global_
# Overconfident scores, and rounded ones down to hard predictions.
defaults:
  - override /family: binormal
  - override /quantifiers: leading

temperature: [0.25, 0.5, 1, 2]
round_to: [0, 0.05, 0.1, 0.25, 0.5, 1]
prevalence: [0.1, 0.5]
n_test: 500
replications: 1000
clip: false   # so that the bias can be set beside its limit
figures:
  include: [curves]
  measures: [bias, mse]
  x: round_to
  facets: [temperature]
