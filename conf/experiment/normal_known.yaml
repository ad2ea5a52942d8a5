# @package _global_
# The first study of arXiv 2308.08387: normal classes with known rates.
defaults:
  - override /family: normal

family:
  pos: {mean: 1, sd: [0.5, 1, 1.5]}
  neg: {mean: 0, sd: [0.5, 1, 1.5]}
prevalence: [0.3, 0.5, 0.9]
n_test: [100, 1000]
replications: 10000
clip: false   # the theory is exact for the unclipped SCS
quantifiers:
  SCS: {_target_: simstudy.quantifiers.SCS, rates: known, counts: empirical}
  SCS optimal: {_target_: simstudy.quantifiers.SCS, rates: known, counts: empirical, min_gap: optimal, pilot: truth}
  MS: {_target_: simstudy.quantifiers.MS, rates: known}
  MS optimal: {_target_: simstudy.quantifiers.MS, rates: known, min_gap: optimal, pilot: truth}
  DyS: {_target_: simstudy.quantifiers.DyS, calibrate: known}
  SLD: {_target_: simstudy.quantifiers.SLD, calibrate: known}
  TAC: {_target_: simstudy.quantifiers.TAC, rates: known}
