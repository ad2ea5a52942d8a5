# @package _global_
# The second study of arXiv 2308.08387: estimated rates. Its numbers differ, as its file explains.
# Unlike its authors' code, this takes the optimal gap at each cell's prevalence, not at 0.5, and clips no
# adjusted count.
defaults:
  - override /family: normal

family:
  pos: {mean: 1, sd: [0.5, 1, 1.5]}
  neg: {mean: 0, sd: [0.5, 1, 1.5]}
prevalence: [0.3, 0.5, 0.9]
n_test: [100, 1000]
n_val: [100, 1000]
val_prevalence: [0.4, 0.5, 0.6]
replications: 10000
clip: false
quantifiers:
  SCS: {_target_: simstudy.quantifiers.SCS, rates: normal, counts: empirical}
  SCS optimal: {_target_: simstudy.quantifiers.SCS, rates: normal, counts: empirical, min_gap: optimal, pilot: truth}
  MS: {_target_: simstudy.quantifiers.MS}
  MS optimal: {_target_: simstudy.quantifiers.MS, min_gap: optimal, pilot: truth}
  DyS: {_target_: simstudy.quantifiers.DyS, calibrate: known}
  SLD: {_target_: simstudy.quantifiers.SLD, calibrate: known}
  TAC: {_target_: simstudy.quantifiers.TAC}
