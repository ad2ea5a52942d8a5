# @package _global_
# Forman's threshold policies against the median sweeps, also with few validation positives.
defaults:
  - override /quantifiers: thresholds

family:
  pos: {a: [3, 4, 6, 9], b: 2}
  neg: {a: 2, b: {tie: pos.a}}
prevalence: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
val_prevalence: [0.1, 0.5]
replications: 2000
