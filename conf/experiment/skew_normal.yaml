# @package _global_
# The third study of arXiv 2308.08387: skew-normal classes, fitted as normal and as skew-normal.
defaults:
  - override /family: skewnormal

family:
  pos: {mean: 1, sd: [0.5, 1.5], shape: {tie: neg.shape, scale: -1}}
  neg: {mean: 0, sd: [0.5, 1.5], shape: [1, 2, 4]}
prevalence: [0.3, 0.5, 0.9]
n_test: [100, 1000]
replications: 1000
clip: false
quantifiers:
  SCS: {_target_: simstudy.quantifiers.SCS, rates: normal, counts: empirical}
  SCS optimal: {_target_: simstudy.quantifiers.SCS, rates: normal, counts: empirical, min_gap: optimal, pilot: truth}
  SCS skew: {_target_: simstudy.quantifiers.SCS, rates: skewnormal, counts: empirical}
  SCS skew optimal: {_target_: simstudy.quantifiers.SCS, rates: skewnormal, counts: empirical, min_gap: optimal, pilot: truth}
  MS: {_target_: simstudy.quantifiers.MS}
  MS optimal: {_target_: simstudy.quantifiers.MS, min_gap: optimal, pilot: truth}
  DyS: {_target_: simstudy.quantifiers.DyS, calibrate: known}
  SLD: {_target_: simstudy.quantifiers.SLD, calibrate: known}
  TAC: {_target_: simstudy.quantifiers.TAC}
