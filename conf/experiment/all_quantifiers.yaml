# @package _global_
# Every quantifier, on symmetric beta classes.
defaults:
  - override /quantifiers: all

family:
  pos: {a: [3, 4, 6, 9], b: 2}
  neg: {a: 2, b: {tie: pos.a}}
prevalence: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
n_test: [100, 1000]
replications: 2000
