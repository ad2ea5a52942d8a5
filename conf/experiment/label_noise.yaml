# @package _global_
# Some validation labels are wrong.
defaults:
  - override /family: binormal
  - override /quantifiers: leading

label_noise: [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
prevalence: [0.1, 0.3, 0.5, 0.9]
n_test: 500
replications: 1000
clip: false   # so that the bias can be set beside its limit
figures:
  include: [curves, theory]
  measures: [bias, mse]
  x: label_noise
