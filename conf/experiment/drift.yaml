# @package _global_
# The test set's classes move away from the validation set's.
defaults:
  - override /family: binormal
  - override /quantifiers: leading

drift_pos: [-0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5]
drift_neg: [-0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5]
prevalence: [0.1, 0.5, 0.9]
n_test: 500
replications: 1000
clip: false   # so that the bias can be set beside its limit
figures:
  include: [surfaces, curves, theory]
  measures: [bias, mse]
  x: drift_pos
  y: drift_neg
  facets: [prevalence]
