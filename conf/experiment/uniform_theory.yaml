# @package _global_
# Theory beside simulation for overlapping uniform classes.
defaults:
  - override /family: uniform
  - override /quantifiers: theory

family:
  pos: {low: [0.3, 0.35, 0.4, 0.45], high: 1}
  neg: {low: 0, high: {tie: pos.low, scale: -1, offset: 1}}
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: [250, 1000]
replications: 5000
clip: false
