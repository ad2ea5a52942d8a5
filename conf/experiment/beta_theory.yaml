# @package _global_
# Theory beside simulation for symmetric beta classes.
defaults:
  - override /quantifiers: theory

family:
  pos: {a: [3, 4, 6, 9], b: 2}
  neg: {a: 2, b: {tie: pos.a}}
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: [250, 1000]
replications: 5000
clip: false
